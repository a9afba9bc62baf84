// A waiter places three orders, and the kitchen counts one each time it is notified.
import java.beans.PropertyChangeSupport;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

public class Main {
  public static void main(String[] args) throws Exception {
    var orders = new PropertyChangeSupport("orders");
    var shown = new AtomicInteger();
    orders.addPropertyChangeListener(event -> shown.incrementAndGet());

    var waiter = new Thread(() -> {
      for (String dish : List.of("soup", "fish", "cake")) orders.firePropertyChange("order", null, dish);
    });
    waiter.start();
    waiter.join();
    System.out.println("the kitchen counts " + shown.get() + " of 3 orders");
  }
}
