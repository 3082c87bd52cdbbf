import type { AppsV1Api, CoreV1Api, KubeConfig } from "@kubernetes/client-node";
import type { Config } from "../../../config/config.js";
import { IN_CLUSTER } from "../../../config/source-settings.js";
import { quoted } from "../../../domain/text.js";
import { splitAddress } from "../endpoint.js";
import { boundedSender } from "../http.js";
import { errorCode, SourceError, untilAborted } from "../source-error.js";

export interface Apis {
  core: CoreV1Api;
  apps: AppsV1Api;
}

/** Makes one call through the official client. The reply is still to be parsed. */
export type Client = (call: (apis: Apis) => Promise<unknown>, signal: AbortSignal) => Promise<unknown>;

/** The client's own messages quote paths and lines of the kubeconfig. */
function unusable(what: string, error: unknown): SourceError {
  const code = errorCode(error);
  return new SourceError("credentials", code ? `${what} (${code})` : what);
}

function loadAddress(kubeConfig: KubeConfig, url: string, token: string | undefined): void {
  const { base, username, password } = splitAddress(url);
  // The client refuses plain HTTP without this flag. It is never set for HTTPS.
  const cluster = { name: "cluster", server: base, skipTLSVerify: base.startsWith("http:") };
  kubeConfig.loadFromClusterAndUser(cluster, token ? { name: "user", token } : { name: "user", username, password });
}

function loadFile(kubeConfig: KubeConfig, path: string, context: string | undefined): void {
  try {
    kubeConfig.loadFromFile(path);
  } catch (error) {
    throw unusable("the file in AGENT_KUBECONFIG cannot be read as a kubeconfig", error);
  }
  if (context) kubeConfig.setCurrentContext(context);
}

/** Loads only what the settings name: never `KUBECONFIG` or `~/.kube/config`, which may point anywhere. */
function load(kubeConfig: KubeConfig, config: Config): string {
  const { AGENT_KUBECONFIG: file, AGENT_KUBERNETES_URL: url } = config;
  if (file === IN_CLUSTER) {
    if (!process.env.KUBERNETES_SERVICE_HOST) {
      throw new SourceError("credentials", `AGENT_KUBECONFIG is ${IN_CLUSTER}, but this is not a pod`);
    }
    kubeConfig.loadFromCluster();
  } else if (file) loadFile(kubeConfig, file, config.AGENT_KUBERNETES_CONTEXT);
  else if (url) loadAddress(kubeConfig, url, config.AGENT_KUBERNETES_TOKEN?.reveal());

  const server = kubeConfig.getCurrentCluster()?.server;
  if (server) return server.replace(/\/$/, "");
  throw new SourceError("credentials", `the kubeconfig has no context ${quoted(kubeConfig.getCurrentContext() ?? "")}`);
}

export function kubernetesClient(config: Config): Client {
  const send = boundedSender();
  let loaded: { kubeConfig: KubeConfig; server: string } | undefined;

  return async (call, signal) => {
    // Importing the client takes about a second, which only a read should pay.
    const k8s = await import("@kubernetes/client-node");
    if (!loaded) {
      const kubeConfig = new k8s.KubeConfig();
      loaded = { kubeConfig, server: load(kubeConfig, config) };
    }
    const { kubeConfig, server } = loaded;
    const configuration = k8s.createConfiguration({
      baseServer: new k8s.ServerConfiguration(server, {}),
      // The client's own transport has no size cap, and follows redirects.
      httpApi: k8s.wrapHttpLibrary({
        async send(request) {
          await kubeConfig.applySecurityAuthentication(request).catch((error) => {
            throw unusable("the credentials for Kubernetes cannot be loaded", error);
          });
          const url = new URL(request.getUrl());
          const reply = await send({ url, headers: request.getHeaders(), agent: request.getAgent(), signal });
          const body = new k8s.SelfDecodingBody(Promise.resolve(reply.body));
          return new k8s.ResponseContext(200, { "content-type": reply.contentType }, body);
        },
      }),
    });
    return untilAborted(
      call({ core: new k8s.CoreV1Api(configuration), apps: new k8s.AppsV1Api(configuration) }),
      signal,
    );
  };
}
