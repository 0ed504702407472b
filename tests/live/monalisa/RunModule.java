import java.util.Collection;
import lia.Monitor.monitor.*;

/** Runs the module once or args[1] times, as MonALISA would, and prints a line for each parameter. */
public class RunModule {
    public static void main(String[] args) throws Exception {
        MonitoringModule module =
            (MonitoringModule) Class.forName("GlueqModule").getDeclaredConstructor().newInstance();
        MFarm farm = new MFarm("farm");
        module.init(new MNode("localhost", new MCluster("Queues", farm), farm), "\"" + args[0] + "\"");
        for (int runs = args.length > 1 ? Integer.parseInt(args[1]) : 1; runs > 0; runs--) {
            printAll((Collection<?>) module.doProcess());
        }
    }

    private static void printAll(Collection<?> results) {
        for (Object item : results) {
            if (item instanceof Result) {
                Result r = (Result) item;
                for (int i = 0; i < r.param.length; i++) {
                    print("Result", r.FarmName, r.ClusterName, r.NodeName, r.time, r.param_name[i], r.param[i]);
                }
            } else {
                eResult r = (eResult) item;
                for (int i = 0; i < r.param.length; i++) {
                    print("eResult", r.FarmName, r.ClusterName, r.NodeName, r.time, r.param_name[i], r.param[i]);
                }
            }
        }
    }

    private static void print(Object... fields) {
        System.out.println(String.format("%s\t%s\t%s\t%s\t%s\t%s\t%s", fields));
    }
}
