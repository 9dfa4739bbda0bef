package peers;

import java.util.List;

import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;

import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelStreamProcessor;

/** Confluent Parallel Consumer in key order, with its batching on. A batch holds at most one event of a key. */
final class KeyOrderedConsumer implements AutoCloseable {
    private final Batches batches;
    private final ParallelStreamProcessor<String, byte[]> processor;

    KeyOrderedConsumer(Job job, Systems systems) {
        batches = new Batches(job, systems);
        processor = ParallelStreamProcessor.createEosStreamProcessor(ParallelConsumerOptions.<String, byte[]>builder()
                .consumer(new KafkaConsumer<>(job.consumerSettings(), new StringDeserializer(), new ByteArrayDeserializer()))
                .ordering(ParallelConsumerOptions.ProcessingOrder.KEY)
                .commitMode(ParallelConsumerOptions.CommitMode.PERIODIC_CONSUMER_ASYNCHRONOUS)
                // Twice the calls, so that some batches read their details while the others post.
                .maxConcurrency(2 * job.maxCalls())
                .batchSize(job.maxRows())
                // Its default buffer starts too small to fill the batches.
                .messageBufferSize(100 * job.maxRows())
                .build());
        processor.subscribe(List.of(job.topic()));
        processor.poll(context -> batches.deliver(context.getConsumerRecordsFlattened()));
    }

    @Override
    public void close() {
        processor.close();
        batches.close();
    }
}
