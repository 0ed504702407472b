package lia.Monitor.monitor;

/** A stand-in with the signatures of MonALISA's class. */
public interface MonitoringModule {
    MonModuleInfo init(MNode node, String args);
    Object doProcess() throws Exception;
    String[] ResTypes();
    String getOsName();
    MNode getNode();
    String getClusterName();
    String getFarmName();
    String getTaskName();
    boolean isRepetitive();
    MonModuleInfo getInfo();
}
