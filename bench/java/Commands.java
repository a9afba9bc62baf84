import java.util.Scanner;

/** Answers each line of stdin with a line of JSON, and exits when stdin ends. */
final class Commands {
    interface Handler {
        String answer(String[] words) throws Exception;
    }

    static void serve(Handler handler) {
        for (Scanner in = new Scanner(System.in); in.hasNextLine(); ) {
            try {
                System.out.println(handler.answer(in.nextLine().split(" ")));
            } catch (Exception e) {
                e.printStackTrace();
                System.out.println("{\"error\":\"" + e.toString().replaceAll("[\"\\\\\\p{Cntrl}]", " ") + "\"}");
            }
        }
        System.exit(0);
    }
}
