# From the repository's root: docker build -f deploy/Dockerfile -t triage-graph:0.2.0 .
FROM node:24.13.0-alpine3.22 AS build
WORKDIR /app
COPY .npmrc package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN node scripts/build.mjs
# The packages that scripts/build.mjs leaves out of the bundle.
RUN node deploy/keep-packages.mjs libsql bullmq ioredis @kubernetes/client-node
RUN npm prune --omit=dev --ignore-scripts
RUN find node_modules -type f \( -name '*.d.ts' -o -name '*.map' \) -delete

FROM node:24.13.0-alpine3.22
WORKDIR /app
COPY --from=build /app/package.json /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist/bin dist/bin
COPY --from=build /app/seed seed
COPY --from=build /app/src/server/console/assets src/server/console/assets
RUN mkdir /state && chown node:node /state
ENV NODE_ENV=production AGENT_HOST=0.0.0.0 AGENT_PORT=8080 AGENT_STATE_DIR=/state
# The image's `node` user, by number, so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
EXPOSE 8080
# BusyBox's wget follows http_proxy even to loopback, and knows no no_proxy.
HEALTHCHECK --interval=10s --start-period=15s CMD wget -Y off -q -O /dev/null "http://127.0.0.1:$AGENT_PORT/readyz"
ENTRYPOINT ["node", "dist/bin/triage.js"]
CMD ["serve"]
