package peers;

import java.util.Map;

import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.MapPropertySource;
import org.springframework.kafka.annotation.EnableKafka;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaAdmin;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.scheduling.TaskScheduler;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

/** The beans that Spring Boot would give both listeners, with a consumer thread for each partition. */
@Configuration(proxyBeanMethods = false)
@EnableKafka
public class SpringSetup {
    static AutoCloseable start(Class<?> listener, Job job, Systems systems) {
        var context = new AnnotationConfigApplicationContext();
        context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("job", Map.of("topic", job.topic(), "group", job.group())));
        context.getBeanFactory().registerSingleton("job", job);
        context.getBeanFactory().registerSingleton("systems", systems);
        context.register(SpringSetup.class, listener);
        context.refresh();
        return context;
    }

    @Bean
    ConcurrentKafkaListenerContainerFactory<String, byte[]> kafkaListenerContainerFactory(Job job) {
        var factory = new ConcurrentKafkaListenerContainerFactory<String, byte[]>();
        factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(job.consumerSettings(), new StringDeserializer(), new ByteArrayDeserializer()));
        factory.setConcurrency(job.partitions());
        return factory;
    }

    @Bean
    DefaultKafkaProducerFactory<String, byte[]> producerFactory(Job job) {
        return new DefaultKafkaProducerFactory<>(job.producerSettings(), new StringSerializer(), new ByteArraySerializer());
    }

    @Bean
    KafkaTemplate<String, byte[]> kafkaTemplate(DefaultKafkaProducerFactory<String, byte[]> producerFactory) {
        return new KafkaTemplate<>(producerFactory);
    }

    @Bean
    KafkaAdmin kafkaAdmin(Job job) {
        return new KafkaAdmin(Map.of("bootstrap.servers", job.broker()));
    }

    @Bean
    TaskScheduler taskScheduler() {
        return new ThreadPoolTaskScheduler();
    }
}
