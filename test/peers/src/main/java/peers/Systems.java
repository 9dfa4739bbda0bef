package peers;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;

import org.apache.hc.client5.http.impl.classic.CloseableHttpClient;
import org.apache.hc.client5.http.impl.classic.HttpClients;
import org.apache.hc.client5.http.impl.io.PoolingHttpClientConnectionManagerBuilder;
import org.apache.hc.core5.http.ClassicHttpRequest;
import org.apache.hc.core5.http.ContentType;
import org.apache.hc.core5.http.HttpHost;
import org.apache.hc.core5.http.io.entity.ByteArrayEntity;
import org.apache.hc.core5.http.io.entity.EntityUtils;
import org.apache.hc.core5.http.message.BasicClassicHttpRequest;
import org.apache.hc.core5.pool.PoolConcurrencyPolicy;

import tools.jackson.databind.json.JsonMapper;

/** IPM and FS-CD, on kept-alive connections and within the job's limits. */
public final class Systems implements AutoCloseable {
    static final JsonMapper JSON = new JsonMapper();

    record Reply(boolean committed, List<Message> messages) {}

    record Message(String id, String number, Integer row) {
        boolean duplicate() {
            return id.equals("ZFSCD") && number.equals("042");
        }
    }

    private final CloseableHttpClient http;
    private final HttpHost source, gateway;
    private final Semaphore reads, calls;

    Systems(Job job) {
        // The minimal client has no redirects, cookies or retries, and costs the least CPU.
        http = HttpClients.createMinimal(PoolingHttpClientConnectionManagerBuilder.create()
                .setPoolConcurrencyPolicy(PoolConcurrencyPolicy.LAX).setMaxConnPerRoute(job.maxReads()).build());
        source = HttpHost.create(URI.create(job.source()));
        gateway = HttpHost.create(URI.create(job.gateway()));
        reads = new Semaphore(job.maxReads());
        // Fair, so that the partitions advance together and none is left to finish alone.
        calls = new Semaphore(job.maxCalls(), true);
    }

    Posting read(byte[] value) {
        var event = JSON.readValue(value, Posting.Event.class);
        var request = new BasicClassicHttpRequest("GET", source, "/policies/" + event.policyNumber() + "/editings/" + event.editingNumber());
        return Posting.of(event, JSON.readValue(send(reads, source, request), Posting.Editing.class));
    }

    Reply maintainObjects(List<Posting> postings) {
        return post("/insurance-objects", Map.of("objects", postings.stream().map(Posting::object).toList()));
    }

    Reply createItems(List<Posting> postings) {
        return post("/postings", Map.of("items", postings.stream().flatMap(posting -> posting.items().stream()).toList()));
    }

    private Reply post(String path, Map<String, List<?>> body) {
        var request = new BasicClassicHttpRequest("POST", gateway, path);
        request.setEntity(new ByteArrayEntity(JSON.writeValueAsBytes(body), ContentType.APPLICATION_JSON));
        return JSON.readValue(send(calls, gateway, request), Reply.class);
    }

    private byte[] send(Semaphore limit, HttpHost host, ClassicHttpRequest request) {
        limit.acquireUninterruptibly();
        try {
            return http.execute(host, request, response -> {
                if (response.getCode() != 200) {
                    throw new IOException(request.getPath() + " answered " + response.getCode());
                }
                return EntityUtils.toByteArray(response.getEntity());
            });
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } finally {
            limit.release();
        }
    }

    @Override
    public void close() throws IOException {
        http.close();
    }
}
