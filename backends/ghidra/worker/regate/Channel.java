package regate;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** JSON lines on the standard streams. Each request runs on a thread of its own. */
final class Channel {
    interface Method {
        Object run(Request request) throws Exception;
    }

    static final Gson GSON = new GsonBuilder().disableHtmlEscaping().create();

    private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    private final PrintStream output = new PrintStream(new FileOutputStream(FileDescriptor.out), false, UTF_8);
    private final Map<String, Method> methods = new HashMap<>();
    private final Set<String> abandonable = new HashSet<>();
    private final Map<Long, Request> unanswered = new ConcurrentHashMap<>();

    /** Takes the standard streams away from Ghidra and from scripts. */
    Channel() {
        System.setIn(InputStream.nullInputStream());
        Script.captureStandardOutput();
    }

    /** A cancel is answered only once the method has stopped, so the backend kills one that will not. */
    void mustFinish(String name, Method method) {
        methods.put(name, method);
    }

    /** A cancel is answered at once, because the method does no harm while it winds down. */
    void mayAbandon(String name, Method method) {
        methods.put(name, method);
        abandonable.add(name);
    }

    void serve() throws IOException {
        for (String line; (line = input.readLine()) != null; ) {
            Fields message = new Fields(JsonParser.parseString(line).getAsJsonObject());
            if (message.has("cancel")) {
                cancel(message.number("cancel"));
                continue;
            }
            long id = message.number("id");
            Request request = new Request(message, progress -> send(Fields.of("id", id, "progress", progress)));
            unanswered.put(id, request);
            new Thread(() -> run(id, request), request.method).start();
        }
    }

    private void cancel(long id) {
        Request request = unanswered.get(id);
        if (request == null) {
            return;
        }
        if (abandonable.contains(request.method)) {
            answer(id, "error", "The call was cancelled.");
        }
        // Cancel listeners wait for the decompiler to end.
        new Thread(request.monitor::cancel).start();
    }

    private void run(long id, Request request) {
        try {
            answer(id, "result", methods.get(request.method).run(request));
        } catch (Refusal refusal) {
            answer(id, "error", refusal.getMessage());
        } catch (OutOfMemoryError exhausted) {
            String advice = "Ghidra has used up its heap of %d MB. Raise memory_mb under [backends.ghidra].";
            answer(id, "error", advice.formatted(Runtime.getRuntime().maxMemory() >> 20));
        } catch (Throwable failure) {
            failure.printStackTrace();
            answer(id, "error", "Ghidra failed in " + request.method + ": " + failure);
        }
    }

    private void answer(long id, String key, Object value) {
        if (unanswered.remove(id) != null) {
            send(Fields.of("id", id, key, value));
        }
    }

    private void send(Object message) {
        byte[] line = ("\n" + GSON.toJson(message) + "\n").getBytes(UTF_8);
        synchronized (output) {
            output.writeBytes(line);
            output.flush();
        }
    }
}
