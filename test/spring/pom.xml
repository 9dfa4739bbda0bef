<?xml version="1.0" encoding="UTF-8"?>
<!-- Makes Spring Kafka write dead letters, which the tests of `dlq import` read. See generate.sh. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>fscd-adapter</groupId>
  <artifactId>spring-dead-letters</artifactId>
  <version>1</version>
  <properties>
    <maven.compiler.source>17</maven.compiler.source>
    <maven.compiler.target>17</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
    <dependency>
      <groupId>org.springframework.kafka</groupId>
      <artifactId>spring-kafka</artifactId>
      <version>4.2.0</version>
    </dependency>
  </dependencies>
</project>
