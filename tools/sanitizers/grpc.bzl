"""What a test that starts gRPC needs under ThreadSanitizer."""

# It then checks the loads and stores of Runnel's code, but not what memcpy, free and the like
# touch: gRPC calls those too, under locks that it cannot see.
GRPC_TEST_ENV = {"TSAN_OPTIONS": "halt_on_error=1 ignore_interceptors_accesses=1"}
