// Each update is a get and then a put, and others come in between. The migration should run once.
import java.util.function.BiFunction;
import java.util.function.Function;

class ConcurrentHashMap<K, V> extends java.util.concurrent.ConcurrentHashMap<K, V> {
  @Override public V computeIfAbsent(K key, Function<? super K, ? extends V> fn) {
    if (!containsKey(key)) put(key, fn.apply(key));
    return get(key);
  }

  @Override public V merge(K key, V value, BiFunction<? super V, ? super V, ? extends V> fn) {
    V present = get(key);
    V next = present == null ? value : fn.apply(present, value);
    put(key, next);
    return next;
  }
}
