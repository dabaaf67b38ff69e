// Streams a run and asks for a review, on stubs that protoc generated (see ./run).
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	pb "glovebox/gen/glovebox/v1"
)

func main() {
	ctx := context.Background()

	executor := pb.NewExecutorServiceClient(connect("executor"))
	program := &pb.Program{Language: "python", Code: "print(6 * 7)"}
	events := must(executor.Execute(ctx, &pb.ExecuteRequest{Program: program}))
	for {
		event, err := events.Recv()
		if err == io.EOF {
			break
		}
		must(os.Stdout.Write(must(event, err).GetStdout()))
		if result := event.GetResult(); result != nil {
			fmt.Println(result.Outcome, result.GetExitCode())
		}
	}

	reviewer := pb.NewReviewServiceClient(connect("reviewer"))
	files := []*pb.SourceFile{{Path: "app.py", Content: must(os.ReadFile(os.Args[1]))}}
	for _, finding := range must(reviewer.Review(ctx, &pb.ReviewRequest{Files: files})).Findings {
		fmt.Printf("%s:%d %s\n", finding.Location.Path, finding.Location.StartLine, finding.RuleId)
	}
}

func connect(service string) *grpc.ClientConn {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(must(os.ReadFile(os.Getenv("GLOVEBOX_CA")))) {
		log.Fatal("GLOVEBOX_CA holds no certificate")
	}
	own := must(tls.LoadX509KeyPair(os.Getenv("GLOVEBOX_CERT"), os.Getenv("GLOVEBOX_KEY")))
	config := &tls.Config{
		RootCAs:      roots,
		Certificates: []tls.Certificate{own},
		// Only this service's certificate has this name, so the other one cannot pose as it.
		ServerName: service + ".glovebox.internal",
	}
	address := os.Getenv("GLOVEBOX_" + strings.ToUpper(service))
	// From grpc-go 1.63 on, prefer grpc.NewClient, which takes the same arguments.
	return must(grpc.Dial(address, grpc.WithTransportCredentials(credentials.NewTLS(config))))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
