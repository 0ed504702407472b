package lia.Monitor.monitor;

/** A stand-in with the signatures of MonALISA's class. */
public class MFarm {
    public String name;

    public MFarm(String name) { this.name = name; }
}
