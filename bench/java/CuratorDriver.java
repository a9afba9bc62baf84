/** Runs Curator's side, as protocol.ts describes. One JVM serves every run, so it stays warm. */
public final class CuratorDriver {
    private static Trial trial;

    public static void main(String[] args) {
        Commands.serve(words -> {
            switch (words[0]) {
                case "prepare" -> prepare(words);
                case "run" -> {
                    int mostOps = words.length > 2 ? Integer.parseInt(words[2]) : Integer.MAX_VALUE;
                    return trial.run(Double.parseDouble(words[1]), mostOps);
                }
                case "finish" -> trial.finish();
                default -> throw new IllegalArgumentException("unknown command " + words[0]);
            }
            return "{}";
        });
    }

    private static void prepare(String[] words) throws Exception {
        int clients = Integer.parseInt(words[2]), tasks = Integer.parseInt(words[3]);
        trial = new Trial(clients, tasks, Integer.parseInt(words[4]), words[5], words[6], words[7].contains("young"));
        switch (words[1]) {
            case "lock" -> LockShapes.lock(trial);
            case "keys" -> LockShapes.keys(trial);
            case "semaphore" -> LockShapes.semaphore(trial);
            case "readWrite" -> LockShapes.readWrite(trial);
            case "line" -> LockShapes.line(trial);
            case "closingHolder" -> ClosingShapes.holder(trial);
            case "closingLeader" -> ClosingShapes.leader(trial);
            case "barrier" -> CellShapes.barrier(trial);
            case "countDown" -> CellShapes.count(trial, 1_000_000_000, -1);
            case "counter" -> CellShapes.count(trial, 0, 1);
            case "queue" -> CellShapes.queue(trial);
            case "jobs" -> JobShapes.jobs(trial);
            default -> throw new IllegalArgumentException("unknown shape " + words[1]);
        }
    }
}
