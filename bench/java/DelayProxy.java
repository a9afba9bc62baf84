import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * A loopback TCP proxy that delays every byte. It is in Java because a parked thread wakes within tens of
 * microseconds, where Node can only round to a millisecond or spin.
 *
 * <pre>
 * forward PORT    opens a port that leads to PORT, and gives { port }
 * delay MS        sets the delay in each direction
 * bytes           gives { bytes }: how many have passed, in both directions
 * </pre>
 */
public final class DelayProxy {
    private interface Work {
        void run() throws IOException, InterruptedException;
    }

    /** No bytes mark the end of the stream. */
    private record Chunk(long dueNanos, byte[] bytes) {}

    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();
    private static final AtomicLong BYTES = new AtomicLong();
    private static volatile long delayNanos;

    public static void main(String[] args) {
        Commands.serve(words -> {
            if (words[0].equals("forward")) return "{\"port\":" + forward(Integer.parseInt(words[1])) + "}";
            if (words[0].equals("bytes")) return "{\"bytes\":" + BYTES.get() + "}";
            delayNanos = (long) (Double.parseDouble(words[1]) * 1e6);
            return "{}";
        });
    }

    private static int forward(int port) throws IOException {
        ServerSocket listener = new ServerSocket(0, 1024, LOOPBACK);
        start(() -> {
            while (true) {
                Socket client = listener.accept(), server = new Socket(LOOPBACK, port);
                relay(client, server);
                relay(server, client);
            }
        });
        return listener.getLocalPort();
    }

    /** Reading has its own thread, so that a chunk's delay never adds to that of the next. */
    private static void relay(Socket from, Socket to) throws IOException {
        to.setTcpNoDelay(true);
        BlockingQueue<Chunk> inFlight = new LinkedBlockingQueue<>();
        start(() -> {
            byte[] buffer = new byte[65_536];
            try {
                for (int length; (length = from.getInputStream().read(buffer)) > 0; ) {
                    BYTES.addAndGet(length);
                    inFlight.add(new Chunk(System.nanoTime() + delayNanos, Arrays.copyOf(buffer, length)));
                }
            } finally {
                inFlight.add(new Chunk(0, null));
            }
        });
        start(() -> {
            try (to) {
                for (Chunk chunk; (chunk = inFlight.take()).bytes != null; ) {
                    for (long left; (left = chunk.dueNanos - System.nanoTime()) > 0; ) LockSupport.parkNanos(left);
                    to.getOutputStream().write(chunk.bytes);
                }
            }
        });
    }

    private static void start(Work work) {
        new Thread(() -> {
            try {
                work.run();
            } catch (IOException | InterruptedException closed) {
                // A reset is one more way for a link to end, and its other end is closed too.
            }
        }).start();
    }
}
