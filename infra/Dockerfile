# From the repository's root: docker buildx build --platform linux/arm64,linux/amd64 --file infra/Dockerfile .

# An old C library, so that the same binary runs on Lambda and on clusters.
FROM rust:1.95-bullseye AS build
WORKDIR /src
COPY . .
# The final image has no zlib to link to.
ENV LIBZ_SYS_STATIC=1
RUN cargo build --release --locked --bin skelfleet \
    && install -D --strip target/release/skelfleet out/skelfleet

# With --target binary --output DIR, this gives just the file.
FROM scratch AS binary
COPY --from=build /src/out/skelfleet /skelfleet

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/out/skelfleet /usr/local/bin/skelfleet
# By number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/skelfleet"]
CMD ["work"]
