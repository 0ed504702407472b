package lia.Monitor.monitor;

/** A stand-in with the signatures of MonALISA's class. */
public class eResult {
    public long time;
    public String FarmName, ClusterName, NodeName;
    public String[] param_name = {};
    public Object[] param = {};

    public eResult(String farm, String cluster, String node, String module, String[] names) {
        FarmName = farm;
        ClusterName = cluster;
        NodeName = node;
    }

    public void addSet(String name, Object value) {
        param_name = java.util.Arrays.copyOf(param_name, param.length + 1);
        param = java.util.Arrays.copyOf(param, param.length + 1);
        param_name[param.length - 1] = name;
        param[param.length - 1] = value;
    }
}
