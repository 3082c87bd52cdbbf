package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/golang/protobuf/ptypes/wrappers"
	_ "github.com/lib/pq"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var (
	log, _   = zap.NewProduction(zap.AddStacktrace(zap.PanicLevel))
	db, _    = sql.Open("postgres", os.Getenv("DATABASE_URL"))
	waymark  = http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{MaxConnsPerHost: 1, IdleConnTimeout: 4 * time.Second}}
	handled  = promauto.NewHistogramVec(prometheus.HistogramOpts{Name: "grpc_server_handling_seconds"}, []string{"code"})
	outbound = promauto.NewHistogram(prometheus.HistogramOpts{Name: "waymark_request_duration_seconds"})
	bus      *nats.Conn
)

func route() error {
	defer prometheus.NewTimer(outbound).ObserveDuration()
	reply, err := waymark.Get("https://api.waymark.example/v1/route")
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	io.Copy(io.Discard, reply.Body)
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("waymark: unexpected status %s", reply.Status)
	}
	return nil
}

func estimate(ctx context.Context, order int) (courier int, err error) {
	if err = db.QueryRowContext(ctx, "SELECT id FROM couriers WHERE id = $1", order%80+1).Scan(&courier); err != nil {
		return 0, fmt.Errorf("load courier: %w", err)
	}
	if err = route(); err != nil {
		return 0, fmt.Errorf("plan route: %w", err)
	}
	return courier, nil
}

func assign(ctx context.Context, order int) (courier int, err error) {
	if courier, err = estimate(ctx, order); err != nil {
		return 0, err
	}
	if _, err = db.ExecContext(ctx, "UPDATE couriers SET assigned_at = now() WHERE id = $1", courier); err != nil {
		return 0, fmt.Errorf("reserve courier: %w", err)
	}
	if err = bus.Publish("orders.assigned", []byte(fmt.Sprintf(`{"order":%d,"lines":[1250]}`, order))); err != nil {
		log.Warn("event not published", zap.Int("order", order), zap.Error(err))
	}
	log.Info("courier assigned", zap.Int("order", order), zap.Int("courier", courier))
	return courier, nil
}

func method(name string, work func(context.Context, int) (int, error)) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		began, request := time.Now(), &wrappers.Int32Value{}
		if err := decode(request); err != nil {
			return nil, err
		}
		courier, err := work(ctx, int(request.Value))
		if err != nil {
			handled.WithLabelValues("Internal").Observe(time.Since(began).Seconds())
			log.Error("finished unary call", zap.String("grpc.method", name), zap.String("grpc.code", "Internal"),
				zap.Int64("grpc.time_ms", time.Since(began).Milliseconds()), zap.Error(err))
			return nil, status.Error(codes.Internal, "internal error")
		}
		handled.WithLabelValues("OK").Observe(time.Since(began).Seconds())
		return &wrappers.Int32Value{Value: int32(courier)}, nil
	}}
}

func main() {
	db.SetMaxOpenConns(6)
	db.SetConnMaxLifetime(30 * time.Second)
	bus, _ = nats.Connect("nats.data.svc.cluster.local", nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("nats disconnected", zap.Error(err)) }))
	listener, err := net.Listen("tcp", os.Getenv("POD_IP")+":50051")
	if err != nil {
		log.Fatal("listen", zap.Error(err))
	}
	server := grpc.NewServer()
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "dispatch.v1.Dispatch", Methods: []grpc.MethodDesc{method("Assign", assign), method("Estimate", estimate)}}, nil)
	log.Info("serving", zap.String("version", os.Getenv("APP_VERSION")))
	go server.Serve(listener)
	go http.ListenAndServe(":"+os.Getenv("METRICS_PORT"), promhttp.Handler())
	go func() {
		for range time.Tick(20 * time.Second) {
			if err := route(); err != nil {
				log.Warn("traffic refresh failed", zap.Error(err))
			}
		}
	}()
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	<-stop
	log.Info("shutting down")
	time.Sleep(2 * time.Second)
	server.GracefulStop()
}
