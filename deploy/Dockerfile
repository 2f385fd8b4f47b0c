FROM golang:1.27 AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 go build -trimpath -o /slipway .

FROM alpine:3.22
RUN adduser -D -h /var/lib/slipway slipway
COPY --from=build /slipway /usr/local/bin/slipway
USER slipway
ENV SLIPWAY_HOME=/var/lib/slipway
ENTRYPOINT ["slipway"]
CMD ["worker"]
