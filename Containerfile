ARG NODE_IMAGE=docker.io/library/node:24-slim

# The bundle is the same for every architecture, so it is built on the builder's own.
FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN node tools/build.js --no-library

# The agent is one file, beside its source map and licence notices. It writes nothing to disk, and runs under any user id that OpenShift assigns.
FROM ${NODE_IMAGE}
COPY --from=build /src/lib/image/ /opt/hcp-karpenter/
USER 65532
EXPOSE 8080 8081
ENTRYPOINT ["node", "/opt/hcp-karpenter/hcp-karpenter.mjs"]
