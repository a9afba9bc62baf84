<!-- `npm run jars` copies a ZooKeeper 3.9 server and the newest Curator to temp/jars. Every jar is named here. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>zookeeper-concurrent</groupId>
  <artifactId>jars</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <zookeeper>3.9.4</zookeeper>
    <curator>5.9.0</curator>
    <slf4j>2.0.17</slf4j>
    <netty>4.2.7.Final</netty>
  </properties>

  <build>
    <defaultGoal>dependency:copy</defaultGoal>
    <directory>../temp/maven</directory>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.5.0</version>
        <configuration>
          <outputDirectory>../temp/jars</outputDirectory>
          <!-- So that a new version replaces the old. -->
          <stripVersion>true</stripVersion>
          <overWriteReleases>true</overWriteReleases>
          <artifactItems>
            <artifactItem><groupId>org.apache.zookeeper</groupId><artifactId>zookeeper</artifactId><version>${zookeeper}</version></artifactItem>
            <artifactItem><groupId>org.apache.zookeeper</groupId><artifactId>zookeeper-jute</artifactId><version>${zookeeper}</version></artifactItem>
            <artifactItem><groupId>org.apache.curator</groupId><artifactId>curator-client</artifactId><version>${curator}</version></artifactItem>
            <artifactItem><groupId>org.apache.curator</groupId><artifactId>curator-framework</artifactId><version>${curator}</version></artifactItem>
            <artifactItem><groupId>org.apache.curator</groupId><artifactId>curator-recipes</artifactId><version>${curator}</version></artifactItem>
            <artifactItem><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>${slf4j}</version></artifactItem>
            <artifactItem><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>${slf4j}</version></artifactItem>
            <artifactItem><groupId>io.dropwizard.metrics</groupId><artifactId>metrics-core</artifactId><version>4.2.37</version></artifactItem>
            <artifactItem><groupId>org.xerial.snappy</groupId><artifactId>snappy-java</artifactId><version>1.1.10.8</version></artifactItem>
            <artifactItem><groupId>commons-io</groupId><artifactId>commons-io</artifactId><version>2.21.0</version></artifactItem>
            <artifactItem><groupId>io.netty</groupId><artifactId>netty-buffer</artifactId><version>${netty}</version></artifactItem>
            <artifactItem><groupId>io.netty</groupId><artifactId>netty-codec-base</artifactId><version>${netty}</version></artifactItem>
            <artifactItem><groupId>io.netty</groupId><artifactId>netty-common</artifactId><version>${netty}</version></artifactItem>
            <artifactItem><groupId>io.netty</groupId><artifactId>netty-handler</artifactId><version>${netty}</version></artifactItem>
            <artifactItem><groupId>io.netty</groupId><artifactId>netty-resolver</artifactId><version>${netty}</version></artifactItem>
            <artifactItem><groupId>io.netty</groupId><artifactId>netty-transport</artifactId><version>${netty}</version></artifactItem>
            <artifactItem><groupId>io.netty</groupId><artifactId>netty-transport-classes-epoll</artifactId><version>${netty}</version></artifactItem>
            <artifactItem><groupId>io.netty</groupId><artifactId>netty-transport-native-unix-common</artifactId><version>${netty}</version></artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
