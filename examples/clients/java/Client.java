import com.google.protobuf.ByteString;
import dev.glovebox.v1.ExecuteRequest;
import dev.glovebox.v1.ExecutorServiceGrpc;
import dev.glovebox.v1.Program;
import dev.glovebox.v1.ReviewRequest;
import dev.glovebox.v1.ReviewServiceGrpc;
import dev.glovebox.v1.SourceFile;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.TlsChannelCredentials;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** Streams a run and asks for a review, on stubs that protoc generated (see ./run). */
public final class Client {
  public static void main(String[] args) throws IOException {
    var executor = connect("executor");
    var program = Program.newBuilder().setLanguage("python").setCode("print(6 * 7)");
    var run = ExecuteRequest.newBuilder().setProgram(program).build();
    for (var events = ExecutorServiceGrpc.newBlockingStub(executor).execute(run); events.hasNext(); ) {
      var event = events.next();
      event.getStdout().writeTo(System.out);
      if (event.hasResult()) {
        System.out.println(event.getResult().getOutcome() + " " + event.getResult().getExitCode());
      }
    }
    executor.shutdown();

    var reviewer = connect("reviewer");
    var content = ByteString.copyFrom(Files.readAllBytes(Path.of(args[0])));
    var file = SourceFile.newBuilder().setPath("app.py").setContent(content);
    var review = ReviewRequest.newBuilder().addFiles(file).build();
    for (var finding : ReviewServiceGrpc.newBlockingStub(reviewer).review(review).getFindingsList()) {
      var place = finding.getLocation();
      System.out.println(place.getPath() + ":" + place.getStartLine() + " " + finding.getRuleId());
    }
    reviewer.shutdown();
  }

  private static ManagedChannel connect(String service) throws IOException {
    var credentials =
        TlsChannelCredentials.newBuilder()
            .trustManager(new File(System.getenv("GLOVEBOX_CA")))
            .keyManager(
                new File(System.getenv("GLOVEBOX_CERT")), new File(System.getenv("GLOVEBOX_KEY")))
            .build();
    var address = System.getenv("GLOVEBOX_" + service.toUpperCase(Locale.ROOT));
    return Grpc.newChannelBuilder(address, credentials)
        // Only this service's certificate has this name, so the other one cannot pose as it.
        .overrideAuthority(service + ".glovebox.internal")
        .build();
  }
}
