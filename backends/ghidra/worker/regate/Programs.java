package regate;

import ghidra.program.model.listing.Program;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.Lock;
import java.util.function.Function;

/** The open programs, by the handle that the backend chose, and the ways in which methods may use one. */
final class Programs {
    interface Method {
        Object run(Session session, Request request) throws Exception;
    }

    private final Map<Long, Session> sessions = new ConcurrentHashMap<>();

    /** Opens a saved program, or else imports a file for use until its analysis is done. */
    Object open(Request request) throws Exception {
        boolean saved = request.has("saved");
        Program program = saved ? Storage.open(request.text("saved"), request.monitor) : Importer.load(request);
        boolean preview = !saved || request.flag("partial");
        Session session = new Session(program, preview, request.has("own_base") ? request.hex("own_base") : null);
        request.objects("names").forEach(named -> session.spelling.learn(named.text("address"), named.text("name")));
        if (preview) {
            Seeds.prepare(program, request.monitor);
        }
        sessions.put(request.number("handle"), session);
        return Fields.of("slide", "0x" + Long.toHexString(session.addresses.slide), "blocks", Listings.blocks(session));
    }

    Object close(Request request) {
        Session session = sessions.remove(request.number("handle"));
        if (session != null) {
            // An abandoned request may still be using it.
            Thread.startVirtualThread(session::close);
        }
        return null;
    }

    Channel.Method reading(Method method) {
        return request -> locked(request, session -> session.lock.readLock(), method);
    }

    Channel.Method writing(Method method) {
        return request -> locked(request, session -> session.lock.writeLock(), method);
    }

    /**
     * For a method on one function, which may first need the native engine's view of it or the notebook's
     * variables. Those changes last only for the request.
     */
    Channel.Method seeded(Method method) {
        return request -> {
            Session session = session(request);
            boolean edited = !request.objects("variables").isEmpty();
            if (!edited && !Seeds.areNeeded(session, request)) {
                return reading(method).run(request);
            }
            return writing((same, unused) -> {
                        int transaction = session.program.startTransaction("Scratch");
                        try {
                            Seeds.plant(session, request);
                            return method.run(session, request);
                        } finally {
                            session.program.endTransaction(transaction, false);
                        }
                    })
                    .run(request);
        };
    }

    private Object locked(Request request, Function<Session, Lock> choice, Method method) throws Exception {
        Session session = session(request);
        Lock lock = choice.apply(session);
        lock.lock();
        try {
            request.monitor.checkCancelled();
            return method.run(session, request);
        } finally {
            lock.unlock();
        }
    }

    private Session session(Request request) {
        Session session = sessions.get(request.number("handle"));
        if (session == null) {
            throw new Refusal("The program was closed meanwhile. Call again.");
        }
        return session;
    }
}
