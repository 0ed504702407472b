package lia.Monitor.monitor;

/** A stand-in with the signatures of MonALISA's class. */
public abstract class cmdExec {
    public MNode Node;
    public String TaskName;
    public MonModuleInfo info;
    public boolean isRepetitive;

    public cmdExec(String taskName) { TaskName = taskName; }
    public String[] ResTypes() { return info.ResTypes; }
    public MNode getNode() { return Node; }
    public String getFarmName() { return Node.farm.name; }
    public String getClusterName() { return Node.cluster.name; }
    public String getTaskName() { return TaskName; }
    public boolean isRepetitive() { return isRepetitive; }
}
