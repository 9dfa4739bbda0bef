package peers;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.UUID;

import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.util.backoff.FixedBackOff;

/** Fails events in both of Spring Kafka's ways, and writes their dead letters as JSON Lines. */
public class DeadLetters {
    static final String RUN = UUID.randomUUID().toString().substring(0, 8);
    static final String RETRIED = "spring-ipm-" + RUN, RECOVERED = "spring-ics-" + RUN;
    static final long TIME = 1798761600000L; // 2027-01-01T00:00:00Z
    static String brokers;

    public static void main(String[] args) throws Exception {
        brokers = args[0];
        System.setProperty("retried", RETRIED);
        System.setProperty("recovered", RECOVERED);
        try (var admin = Admin.create(Map.of("bootstrap.servers", brokers))) {
            var topics = List.of(RETRIED, RECOVERED, RECOVERED + "-dlt");
            admin.createTopics(topics.stream().map(name -> new NewTopic(name, 3, (short) 1)).toList()).all().get();
        }
        try (var context = new AnnotationConfigApplicationContext(Listeners.class)) {
            @SuppressWarnings("unchecked")
            KafkaTemplate<String, String> template = context.getBean(KafkaTemplate.class);
            send(template, RETRIED, "P100001", "e1");
            send(template, RETRIED, "P100002", "e2");
            send(template, RETRIED, "P100001", "e3");
            send(template, RECOVERED, "C700001", "e4");
            send(template, RECOVERED, "C700002", "e5");
            dump(RETRIED + "-dlt", 3, Path.of(args[1], "retryable-topic.jsonl"));
            dump(RECOVERED + "-dlt", 2, Path.of(args[1], "recoverer.jsonl"));
        }
    }

    static void send(KafkaTemplate<String, String> template, String topic, String key, String id) throws Exception {
        var record = new ProducerRecord<>(topic, null, TIME, key, "{\"id\":\"" + id + "\",\"holder\":\"M\u00fcller\"}");
        record.headers().add("traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01".getBytes());
        var stored = template.send(record).get().getRecordMetadata();
        System.out.printf("%s %s: partition %d offset %d%n", id, key, stored.partition(), stored.offset());
    }

    static void dump(String topic, int count, Path file) throws Exception {
        var lines = new ArrayList<String>();
        try (var consumer = new KafkaConsumer<>(settings(), new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (lines.size() < count) {
                consumer.poll(Duration.ofSeconds(1)).forEach(record -> lines.add(json(record)));
            }
        }
        Files.write(file, lines);
    }

    static String json(ConsumerRecord<byte[], byte[]> record) {
        var base64 = Base64.getEncoder();
        var headers = new ArrayList<String>();
        for (Header header : record.headers()) {
            headers.add("{\"name\":\"%s\",\"value\":\"%s\"}".formatted(header.key(), base64.encodeToString(header.value())));
        }
        return "{\"partition\":%d,\"key\":\"%s\",\"value\":\"%s\",\"headers\":[%s]}".formatted(
            record.partition(), base64.encodeToString(record.key()), base64.encodeToString(record.value()), String.join(",", headers));
    }

    static Map<String, Object> settings() {
        return Map.of("bootstrap.servers", brokers, "group.id", "spring-" + UUID.randomUUID(), "auto.offset.reset", "earliest");
    }

    @Configuration
    @EnableKafka
    public static class Listeners {
        @RetryableTopic(attempts = "3", backOff = @BackOff(delay = 100, multiplier = 2), numPartitions = "3")
        @KafkaListener(topics = "${retried}", groupId = "${retried}")
        public void retried(String event) {
            throw new IllegalStateException("Buchungsperiode 01/2027 ist nicht ge\u00f6ffnet");
        }

        @KafkaListener(topics = "${recovered}", groupId = "${recovered}")
        public void recovered(String event) {
            throw new IllegalArgumentException("unknown line of business");
        }

        @Bean
        public ConcurrentKafkaListenerContainerFactory<String, String> kafkaListenerContainerFactory(KafkaTemplate<String, String> template) {
            var factory = new ConcurrentKafkaListenerContainerFactory<String, String>();
            factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(settings(), new StringDeserializer(), new StringDeserializer()));
            factory.setCommonErrorHandler(new DefaultErrorHandler(new DeadLetterPublishingRecoverer(template), new FixedBackOff(0, 1)));
            return factory;
        }

        @Bean
        public KafkaTemplate<String, String> kafkaTemplate() {
            return new KafkaTemplate<>(new DefaultKafkaProducerFactory<>(Map.of("bootstrap.servers", brokers), new StringSerializer(), new StringSerializer()));
        }

        @Bean
        public KafkaAdmin kafkaAdmin() {
            return new KafkaAdmin(Map.of("bootstrap.servers", brokers));
        }

        @Bean
        public TaskScheduler scheduler() {
            return new ThreadPoolTaskScheduler();
        }
    }
}
