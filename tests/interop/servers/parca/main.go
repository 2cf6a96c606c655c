// Parca's server, profile store, FrostDB and query service, with Parca's default settings. Scraping,
// sharing and debuginfod are left out: they make most of its build, and all of its outside calls.
package main

import (
	"context"
	"flag"
	"os"
	"testing/fstest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/go-kit/log"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	storepb "github.com/parca-dev/parca/gen/proto/go/parca/profilestore/v1alpha1"
	querypb "github.com/parca-dev/parca/gen/proto/go/parca/query/v1alpha1"
	"github.com/parca-dev/parca/pkg/debuginfo"
	"github.com/parca-dev/parca/pkg/demangle"
	"github.com/parca-dev/parca/pkg/ingester"
	"github.com/parca-dev/parca/pkg/kv"
	"github.com/parca-dev/parca/pkg/parcacol"
	"github.com/parca-dev/parca/pkg/profile"
	"github.com/parca-dev/parca/pkg/profilestore"
	queryservice "github.com/parca-dev/parca/pkg/query"
	"github.com/parca-dev/parca/pkg/server"
	"github.com/parca-dev/parca/pkg/symbolizer"
	"github.com/polarsignals/frostdb"
	"github.com/polarsignals/frostdb/dynparquet"
	"github.com/polarsignals/frostdb/query"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/thanos-io/objstore"
	"go.opentelemetry.io/otel/trace/noop"
	otlppb "go.opentelemetry.io/proto/otlp/collector/profiles/v1development"
	"google.golang.org/grpc"
)

var (
	logger    = log.NewLogfmtLogger(log.NewSyncWriter(os.Stderr))
	tracer    = noop.NewTracerProvider().Tracer("")
	allocator = memory.DefaultAllocator
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The symbolizer has no debug files, so the names that come back are the names that were sent.
func newQueries(database *frostdb.DB) *queryservice.ColumnQueryAPI {
	bucket := objstore.NewInMemBucket()
	noDebuginfod := debuginfo.NopDebuginfodClients{}
	names := symbolizer.New(logger, debuginfo.NewObjectStoreMetadata(logger, bucket), nil,
		debuginfo.NewFetcher(noDebuginfod, bucket), os.TempDir(), "")
	querier := parcacol.NewQuerier(logger, tracer, query.NewEngine(allocator, database.TableProvider()),
		"stacktraces", names, must(demangle.NewDefaultDemangler()), allocator)
	return queryservice.NewColumnQueryAPI(logger, tracer, nil, querier, allocator,
		parcacol.NewArrowToProfileConverter(tracer, kv.NewKeyMaker()),
		queryservice.NewBucketSourceFinder(bucket, noDebuginfod))
}

func main() {
	address := flag.String("http-address", "127.0.0.1:7070", "the address for gRPC and HTTP")
	flag.Parse()

	ctx := context.Background()
	registry := prometheus.NewRegistry()
	schema := profile.SchemaDefinition()
	database := must(must(frostdb.New()).DB(ctx, "parca"))
	table := must(database.Table("stacktraces", frostdb.NewTableConfig(schema)))
	store := profilestore.NewProfileColumnStore(registry, logger, tracer, ingester.NewIngester(logger, table),
		must(dynparquet.SchemaFromDefinition(schema)), allocator)

	register := func(ctx context.Context, grpcServer *grpc.Server, gateway *runtime.ServeMux,
		endpoint string, options []grpc.DialOption) error {
		storepb.RegisterProfileStoreServiceServer(grpcServer, store)
		otlppb.RegisterProfilesServiceServer(grpcServer, store)
		querypb.RegisterQueryServiceServer(grpcServer, newQueries(database))
		if err := storepb.RegisterProfileStoreServiceHandlerFromEndpoint(ctx, gateway, endpoint, options); err != nil {
			return err
		}
		return querypb.RegisterQueryServiceHandlerFromEndpoint(ctx, gateway, endpoint, options)
	}
	panic(server.NewServer(registry, "").ListenAndServe(ctx, logger, fstest.MapFS{}, *address,
		5*time.Second, time.Minute, nil, "", server.RegisterableFunc(register)))
}
