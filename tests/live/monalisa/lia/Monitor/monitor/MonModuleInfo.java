package lia.Monitor.monitor;

/** A stand-in with the signatures of MonALISA's class. */
public class MonModuleInfo {
    public String name;
    public String[] ResTypes;
}
