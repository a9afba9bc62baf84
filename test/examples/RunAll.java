// Compiles every Main.java that it is given, runs them all at once in this JVM, and prints each one's output and a NUL.
import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import javax.tools.ToolProvider;

public class RunAll {
  /** The threads that a program starts print where it does. */
  static final InheritableThreadLocal<OutputStream> output = new InheritableThreadLocal<>();

  /** The arguments are a folder to work in, and then the sources. */
  public static void main(String[] args) throws Exception {
    Path folder = Path.of(args[0]);
    var javac = new ArrayList<>(List.of("-proc:none"));
    for (int i = 1; i < args.length; i++) {
      Path copy = Files.createDirectories(folder.resolve("p" + i)).resolve("Main.java");
      javac.add(Files.writeString(copy, "package p" + i + "; " + Files.readString(Path.of(args[i]))).toString());
    }
    if (ToolProvider.getSystemJavaCompiler().run(null, null, null, javac.toArray(String[]::new)) != 0) System.exit(1);

    PrintStream console = System.out;
    System.setOut(new PrintStream(new OutputStream() {
      @Override public void write(int b) throws java.io.IOException { output.get().write(b); }
    }, true));
    var loader = new URLClassLoader(new URL[] {folder.toUri().toURL()});
    var runs = new ArrayList<FutureTask<String>>();
    for (int i = 1; i < args.length; i++) {
      var main = loader.loadClass("p" + i + ".Main").getMethod("main", String[].class);
      var run = new FutureTask<>(() -> {
        output.set(new ByteArrayOutputStream());
        main.invoke(null, (Object) new String[0]);
        return output.get().toString();
      });
      runs.add(run);
      new Thread(run).start();
    }
    for (var run : runs) console.print(run.get() + "\0");
    console.flush();
  }
}
