// The OpenTelemetry Collector's OTLP receiver with its default settings. What it decodes from each
// request is written to standard output as one line of OTLP JSON.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

var output sync.Mutex

func write(_ context.Context, profiles pprofile.Profiles) error {
	line, err := (&pprofile.JSONMarshaler{}).MarshalProfiles(profiles)
	if err == nil {
		output.Lock()
		defer output.Unlock()
		_, err = fmt.Printf("%s\n", line)
	}
	return err
}

func main() {
	grpcAddress := flag.String("grpc", "127.0.0.1:4317", "the address for gRPC")
	httpAddress := flag.String("http", "127.0.0.1:4318", "the address for HTTP")
	flag.Parse()

	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{
		"protocols::grpc::endpoint": *grpcAddress,
		"protocols::http::endpoint": *httpAddress,
	}).Unmarshal(config))

	settings := receiver.Settings{
		ID:                component.NewID(factory.Type()),
		TelemetrySettings: componenttest.NewNopTelemetrySettings(),
	}
	ctx := context.Background()
	server := must(factory.CreateProfiles(ctx, settings, config, must(xconsumer.NewProfiles(write))))
	check(server.Start(ctx, componenttest.NewNopHost()))
	select {}
}
