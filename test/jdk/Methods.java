import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.stream.Stream;

/** Prints "class method arity" for each public or protected method of the classes named, but for those left to Object. */
public class Methods {
  public static void main(String[] names) throws Exception {
    for (String name : names) {
      Class<?> type = Class.forName(name);
      Stream.concat(Arrays.stream(type.getMethods()), Arrays.stream(type.getDeclaredMethods()))
          .filter(Methods::isApi)
          .map(method -> name + " " + method.getName() + " " + method.getParameterCount())
          .distinct()
          .sorted()
          .forEach(System.out::println);
    }
  }

  static boolean isApi(Method method) {
    boolean isVisible = (method.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0;
    return isVisible && !method.isSynthetic() && method.getDeclaringClass() != Object.class;
  }
}
