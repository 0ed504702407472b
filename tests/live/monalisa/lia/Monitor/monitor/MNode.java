package lia.Monitor.monitor;

/** A stand-in with the signatures of MonALISA's class. */
public class MNode {
    public MCluster cluster;
    public MFarm farm;

    public MNode(String name, MCluster cluster, MFarm farm) {
        this.cluster = cluster;
        this.farm = farm;
    }
}
