import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Vector;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.logging.Logger;
import javax.xml.parsers.DocumentBuilderFactory;
import lia.Monitor.monitor.MNode;
import lia.Monitor.monitor.MonModuleInfo;
import lia.Monitor.monitor.MonitoringModule;
import lia.Monitor.monitor.Result;
import lia.Monitor.monitor.cmdExec;
import lia.Monitor.monitor.eResult;
import org.w3c.dom.Element;
import org.w3c.dom.NodeList;
import org.xml.sax.SAXException;

/**
 * Runs {@code glueq xml} and gives MonALISA a Result for each node's numbers and an eResult for
 * its strings. The argument is the command, split at blanks, with an optional {@code ,timeout=N}
 * in seconds. When glueq fails, the module logs why, and gives only Up = 0 for the nodes it knows.
 */
public class GlueqModule extends cmdExec implements MonitoringModule {
    private static final long serialVersionUID = 1L;
    private static final String NAME = "GlueqModule";

    private String[] command = {"/usr/bin/glueq", "xml"};
    private long timeoutSeconds = 50;
    // The cluster and name of each node in the last good answer.
    private String[][] known = {{"Scheduler", "glueq"}};

    public GlueqModule() {
        super(NAME);
        isRepetitive = true;
        info = new MonModuleInfo();
        info.name = NAME;
        info.ResTypes = new String[] {"RunningJobs", "WaitingJobs", "TotalJobs", "FreeCPUs",
                                      "EstimatedResponseTime", "WorstResponseTime", "Up"};
    }

    @Override
    public MonModuleInfo init(MNode node, String args) {
        Node = node;
        String unquoted = args == null ? "" : args.trim().replaceAll("^\"|\"$", "");
        String[] parts = unquoted.split("\\s*,\\s*timeout\\s*=\\s*(?=\\d{1,9}\\s*$)");
        if (parts.length > 1) {
            timeoutSeconds = Long.parseLong(parts[1].trim());
        }
        if (!parts[0].trim().isEmpty()) {
            command = parts[0].trim().split("\\s+");
        }
        return info;
    }

    @Override
    public Object doProcess() throws Exception {
        try {
            return readFigures();
        } catch (IOException | SAXException failure) {
            Logger.getLogger(NAME).warning(failure.getMessage());
            Vector<Object> results = new Vector<>();
            for (String[] node : known) {
                Result down = new Result(getFarmName(), node[0], node[1], NAME);
                down.time = System.currentTimeMillis();
                down.addSet("Up", 0);
                results.add(down);
            }
            return results;
        }
    }

    private Vector<Object> readFigures() throws Exception {
        DocumentBuilderFactory factory = DocumentBuilderFactory.newInstance();
        factory.setFeature("http://apache.org/xml/features/disallow-doctype-decl", true);
        Element root =
            factory.newDocumentBuilder().parse(new ByteArrayInputStream(runCommand())).getDocumentElement();
        if (!root.getTagName().equals("monalisa") || !root.getAttribute("version").equals("1")) {
            throw new IOException(command[0] + " did not print version 1 of glueq's document");
        }
        long timeMillis = 1000 * Long.parseLong(root.getAttribute("time"));

        Vector<Object> results = new Vector<>();
        List<String[]> nodes = new ArrayList<>();
        for (Element cluster : elements(root, "cluster")) {
            for (Element node : elements(cluster, "node")) {
                addNode(results, cluster.getAttribute("name"), node, timeMillis);
                nodes.add(new String[] {cluster.getAttribute("name"), node.getAttribute("name")});
            }
        }
        known = nodes.toArray(new String[0][]);
        return results;
    }

    @Override
    public String getOsName() {
        return "linux";
    }

    @Override
    public MonModuleInfo getInfo() {
        return info;
    }

    private void addNode(List<Object> results, String cluster, Element node, long timeMillis) {
        String name = node.getAttribute("name");
        Result numbers = new Result(getFarmName(), cluster, name, NAME);
        eResult strings = new eResult(getFarmName(), cluster, name, NAME, null);
        numbers.time = strings.time = timeMillis;
        boolean hasNumbers = false;
        boolean hasStrings = false;
        for (Element param : elements(node, "param")) {
            if (param.getAttribute("type").equals("number")) {
                numbers.addSet(param.getAttribute("name"), Double.parseDouble(param.getTextContent()));
                hasNumbers = true;
            } else {
                strings.addSet(param.getAttribute("name"), param.getTextContent());
                hasStrings = true;
            }
        }
        if (hasNumbers) {
            results.add(numbers);
        }
        if (hasStrings) {
            results.add(strings);
        }
    }

    // Not cmdExec.procOutput: where /bin/sh is dash, it adds a line "OK" to the output.
    private byte[] runCommand() throws Exception {
        Process process = new ProcessBuilder(command).start();
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(timeoutSeconds);
        try {
            process.getOutputStream().close();
            Future<byte[]> output = readInBackground(process.getInputStream());
            Future<byte[]> errors = readInBackground(process.getErrorStream());
            if (!process.waitFor(timeoutSeconds, TimeUnit.SECONDS)) {
                throw new TimeoutException();
            }
            if (process.exitValue() != 0) {
                byte[] message = errors.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
                throw new IOException(command[0] + " exited with status " + process.exitValue() + ": "
                                      + new String(message, StandardCharsets.UTF_8).trim());
            }
            return output.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
        } catch (TimeoutException late) {
            throw new IOException(Arrays.toString(command) + " took over " + timeoutSeconds + " s", late);
        } finally {
            process.destroy(); // SIGTERM, on which glueq stops the scheduler's commands
        }
    }

    private static Future<byte[]> readInBackground(InputStream stream) {
        FutureTask<byte[]> task = new FutureTask<>(() -> {
            ByteArrayOutputStream all = new ByteArrayOutputStream();
            byte[] chunk = new byte[8192];
            for (int length; (length = stream.read(chunk)) >= 0;) {
                all.write(chunk, 0, length);
            }
            return all.toByteArray();
        });
        Thread reader = new Thread(task, NAME + " reader");
        reader.setDaemon(true);
        reader.start();
        return task;
    }

    private static List<Element> elements(Element parent, String tag) {
        NodeList found = parent.getElementsByTagName(tag);
        List<Element> list = new ArrayList<>();
        for (int i = 0, count = found.getLength(); i < count; i++) {
            list.add((Element) found.item(i));
        }
        return list;
    }
}
