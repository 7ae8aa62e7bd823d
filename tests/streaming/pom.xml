<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>headrig</groupId>
  <artifactId>hadoop-streaming-runner</artifactId>
  <version>1</version>
  <description>The jars of Hadoop's local runner, to record cases from and to time against</description>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-streaming</artifactId>
      <version>3.4.2</version>
    </dependency>
    <!-- Java 25 needs a newer client. -->
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-client</artifactId>
      <version>3.5.0</version>
    </dependency>
    <!-- Lz4Codec links against it, and leaves it to the user to bring. -->
    <dependency>
      <groupId>at.yawk.lz4</groupId>
      <artifactId>lz4-java</artifactId>
      <version>1.14.1</version>
    </dependency>
  </dependencies>
</project>
