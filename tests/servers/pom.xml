<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>headrig</groupId>
  <artifactId>test-hdfs</artifactId>
  <version>1</version>
  <description>The jars of Hadoop's mini cluster, for the HDFS tests</description>
  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-client-minicluster</artifactId>
      <version>3.5.0</version>
    </dependency>
    <!-- The mini cluster links against Mockito without declaring it. -->
    <dependency>
      <groupId>org.mockito</groupId>
      <artifactId>mockito-core</artifactId>
      <version>5.24.0</version>
    </dependency>
  </dependencies>
</project>
