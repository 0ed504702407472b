package lia.Monitor.monitor;

/** A stand-in with the signatures of MonALISA's class. */
public class MCluster {
    public String name;

    public MCluster(String name, MFarm farm) { this.name = name; }
}
