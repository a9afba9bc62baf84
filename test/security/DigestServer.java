import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Base64;
import javax.security.auth.callback.*;
import javax.security.sasl.*;

import static java.nio.charset.StandardCharsets.UTF_8;

/**
 * The JDK's DIGEST-MD5 server, set up as ZooKeeper does, for names that a JAAS file cannot spell.
 * For each password it reads, it makes one login and then prints who that was. Every line is in Base64.
 */
public class DigestServer {
  static final BufferedReader IN = new BufferedReader(new InputStreamReader(System.in));

  public static void main(String[] args) throws Exception {
    for (byte[] line; (line = read()) != null; ) {
      char[] password = new String(line, UTF_8).toCharArray();
      SaslServer server = Sasl.createSaslServer("DIGEST-MD5", "zookeeper", "zk-sasl-md5", null, callbacks -> {
        for (Callback callback : callbacks) {
          if (callback instanceof PasswordCallback) ((PasswordCallback) callback).setPassword(password);
          if (callback instanceof AuthorizeCallback) ((AuthorizeCallback) callback).setAuthorized(true);
        }
      });
      write(server.evaluateResponse(new byte[0]));
      write(server.evaluateResponse(read()));
      write(server.getAuthorizationID().getBytes(UTF_8));
    }
  }

  static byte[] read() throws Exception {
    String line = IN.readLine();
    return line == null ? null : Base64.getDecoder().decode(line);
  }

  static void write(byte[] bytes) {
    System.out.println(Base64.getEncoder().encodeToString(bytes));
  }
}
