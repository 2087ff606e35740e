# avp links against glibc, so the builder's (2.36 here) must be no newer than the runtime's.
ARG BUILDER_IMAGE=docker.io/library/rust:1.95-bookworm
# Brings helm, kustomize, git, tini, CA certificates, the shell tools and the user 999.
ARG RUNTIME_IMAGE=quay.io/argoproj/argocd:v3.4.3
ARG GO_IMAGE=docker.io/library/golang:1.25
# Any image with the program /jsonnet. By default it is the stage below.
ARG JSONNET_IMAGE=go-jsonnet

# Argo CD has go-jsonnet built in, so its image has no such program.
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS go-jsonnet
ARG TARGETARCH
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go install github.com/google/go-jsonnet/cmd/jsonnet@v0.21.0 \
    && cp "$(find /go/bin -type f -name jsonnet)" /jsonnet

FROM $JSONNET_IMAGE AS jsonnet

FROM --platform=$BUILDPLATFORM $BUILDER_IMAGE AS builder
ARG BUILDARCH
ARG TARGETARCH
ARG CARGO_PROFILE=dist
ARG CARGO_FLAGS=""
WORKDIR /src
COPY . .
RUN scripts/image-build /out

# Nothing runs in this stage, so a build for another processor needs no emulator.
FROM $RUNTIME_IMAGE
# This replaces Argo CD's link argocd-cmp-server, and leaves argocd itself alone.
COPY --from=builder /out/ /usr/local/bin/
COPY --from=jsonnet /jsonnet /usr/local/bin/
COPY plugin.yaml /home/argocd/cmp-server/config/plugin.yaml
COPY LICENSE /usr/share/doc/avp/LICENSE
# glibc would otherwise keep freed memory in up to eight arenas for each core of the node.
# The fixed threshold makes it return large buffers to the kernel at once.
ENV MALLOC_ARENA_MAX=2 MALLOC_MMAP_THRESHOLD_=131072
USER 999
# tini reaps what a killed helm or plugin command leaves behind.
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/avp"]
CMD ["serve"]
