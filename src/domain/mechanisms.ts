import { z } from "zod";

/**
 * The ways in which things fail: the kind of fault that each is, how programs word it, and what to say of it. A new
 * kind of fault is a row here, and an example in test/domain/mechanisms.test.ts.
 */

interface Row {
  /** It is part of what a fault is remembered by, so it never changes. */
  name: string;
  /** Stored runs hold it, so a kind is never dropped or split. */
  kind: string;
  /**
   * Whose fault it is when a program logs it, if not that program's own.
   * - `callee`: the server that was called. When a server logs it about itself, that is the writer.
   * - `request`: whoever sent the request. A server that logs it is working as it should.
   * - `contract`: the two sides no longer agree, so it is the one that changed; failing that, the server.
   */
  side?: "callee" | "request" | "contract";
  /**
   * Whether a service can catch it from a dependency: `readily`, as with slowness and 5xx, or `seldom`, as with an
   * exception or a crash, which only a dependency's own failure explains. Unset, it never can, as with a full disk.
   */
  caught?: "readily" | "seldom";
  /** Nothing answered at the address, which is never part of normal work. */
  unreachable?: true;
  /** A client does not fail so in the middle of a call. If the error is about one, it repeats what the server said. */
  relayed?: true;
  /** It is a state, which lasts until someone mends it, and never the background of a service in good health. */
  lasts?: true;
  /** Only a database fails so. That finds the callee when the error does not say which library it came from. */
  ofDatabase?: true;
  /** Where it was thrown is worth telling. */
  thrown?: true;
  /** It says that something is wrong, and not why. */
  vague?: true;
  /** What is wrong with the one at fault. It follows its name in a hypothesis. `{witness}` is the service in which it showed. */
  means: string;
  /** What to check next. `{service}` is the one at fault. */
  checks: readonly string[];
  /** How programs word it. Without this, only metrics, traces or the cluster show it. */
  wording?: RegExp;
}

const anyOf = (...wordings: RegExp[]) => new RegExp(wordings.map(({ source }) => source).join("|"), "i");
const status = (codes: string) =>
  new RegExp(
    String.raw`(?:\bhttp(?:/[\d.]+)?|status(?:.?code)?|code|returned|responded|answered|with|got|\.[a-z]{2,20} \S{3,20})\W{1,3}(?:${codes})\b(?!\.\d| ?m?s\b)`,
  );

const IS_IT_RUNNING =
  "Check that {service} is running and not frozen. If it is down, read why it ended (exit code, kernel log, who stopped it) and start it.";
const WHY_IT_ENDED =
  "Read why {service} last ended: its exit code, the kernel log, and the log of its previous container.";

const EXCEPTION = {
  caught: "seldom",
  thrown: true,
  means: "is throwing an exception",
  checks: ["Read the code of {service} at the line in the stack trace, with the input of a request that failed."],
} as const satisfies Partial<Row>;

/** The first row that matches wins, so a cause comes before the timeout or the 500 that it is wrapped in. */
const ROWS = [
  {
    name: "descriptors",
    kind: "connections",
    lasts: true,
    means: "has run out of file descriptors",
    checks: [
      "Compare the open files of {service} with its limit (`ls /proc/PID/fd | wc -l`, `/proc/PID/limits`).",
      "Raise the limit, or restart {service} if the count only ever grows, which is a leak.",
    ],
    wording: anyOf(
      /too many open files|\bE[MN]FILE\b|no file descriptors|out of (?:file )?(?:descriptors|fds)/,
      /worker_connections are not enough|cannot assign requested address|reached (?:process|system) FD limit/,
    ),
  },
  {
    name: "disk",
    kind: "disk",
    lasts: true,
    relayed: true,
    means: "has run out of disk space",
    checks: ["Find the full volume of {service} (`df -h`, `df -i`), then free space or grow it."],
    wording: anyOf(
      /no space left|\bENOSPC\b|disk (?:is )?full|disk quota exceeded|file too large|\bEFBIG\b/,
      /(?:could not|cannot|unable to) extend (?:file|table|relation)|table \S{1,80} is full|not enough (?:disk )?space/,
      /flood.stage|disk (?:free space |resource limit )?alarm|database space exceeded|Errors writing to the AOF|\bNOSPACE\b|insufficient storage/,
    ),
  },
  {
    name: "server-memory",
    kind: "out_of_memory",
    lasts: true,
    side: "callee",
    means: "has reached its memory limit and refuses work",
    checks: [
      "Compare the memory that {service} uses with its limit, and find what grew.",
      "Raise the limit, or let {service} evict or drop what it can spare.",
    ],
    wording: anyOf(
      /OOM command not allowed|used memory > 'maxmemory'|SERVER_ERROR out of memory|out of memory storing/,
      /memory (?:resource limit )?alarm|low on memory|circuit_breaking_exception|memory limit \(\w.{0,20}\) exceeded|MEMORY_LIMIT_EXCEEDED/,
    ),
  },
  {
    name: "memory",
    kind: "out_of_memory",
    lasts: true,
    means: "is running out of memory",
    checks: [
      "Compare the memory of {service} with its limit, and find what began to use more.",
      "Raise the limit to buy time; a restart helps only if the growth is slow.",
    ],
    wording: anyOf(
      /out ?of ?memory|\b(?:No)?MemoryError|cannot allocate memory|\bENOMEM\b|bad_alloc|\boom.?kill/,
      /allowed memory size of|memory allocation (?:of \d+ bytes )?failed|failed to allocate memory|GC overhead limit/,
    ),
  },
  {
    name: "connections",
    kind: "connections",
    lasts: true,
    ofDatabase: true,
    side: "callee",
    means: "has run out of connections",
    checks: [
      "List the connections to {service} by client, and close the idle ones of whoever holds the most.",
      "Compare the sum of its clients' pool sizes with its limit.",
    ],
    wording: anyOf(
      /too many (?:open |simultaneous )?(?:connections|clients)|remaining connection slots|max(?:imum)? (?:number of )?(?:clients|connections)\b.{0,12}(?:reached|exceeded)/,
      /max_(?:user_)?connections|max_client_conn|max_children|MaxRequestWorkers|connection limit (?:reached|exceeded)/,
    ),
  },
  {
    name: "lock",
    kind: "lock",
    ofDatabase: true,
    side: "callee",
    means: "has queries waiting on a lock",
    checks: [
      "Find the session that holds the lock in {service}, and what it is running.",
      "End that session if it is idle or can be repeated.",
    ],
    wording: anyOf(
      /still waiting for \w{0,30}Lock|lock (?:wait |request )?time ?out|deadlock|could not obtain lock|unable to acquire.{0,20} lock/,
      /(?:database|table|instance) is locked|waiting for table \w{0,20} ?lock|lock_not_available/,
    ),
  },
  {
    name: "read-only-disk",
    kind: "disk",
    means: "cannot write to its files",
    checks: ["Check the mount, owner and mode of the path that {service} names."],
    wording: anyOf(/read-only file ?system|\bEROFS\b/),
  },
  {
    name: "file-rights",
    kind: "permission",
    means: "is not allowed to use its files",
    checks: ["Compare the owner and mode of the path that {service} names with the user that it runs as."],
    wording: anyOf(
      /\bEACCES\b|(?:\/\S{1,200}|\bopen\w{0,4}\b.{0,200}|Errno 13\]|\(13:?\)?) ?permission denied|\(Permission denied\)/,
    ),
  },
  {
    name: "read-only",
    kind: "config",
    lasts: true,
    ofDatabase: true,
    side: "callee",
    means: "is read-only and refuses writes",
    checks: ["Check whether {service} failed over or was set read-only, and that writers point at the primary."],
    wording: anyOf(
      /read-only (?:transaction|mode|option)|--read-only|\bREADONLY\b|read only (?:replica|slave|mode)|readonly (?:database|mode)/,
      /not ?(?:writable ?)?primary|not master|is read.only|\bMISCONF\b/,
    ),
  },
  {
    name: "schema",
    kind: "errors",
    ofDatabase: true,
    side: "contract",
    means: "does not match the schema that the other side expects",
    checks: [
      "Compare the table or column in the error with the latest migration and the latest release.",
      "Undo whichever of the two went out alone: a migration takes another that reverses it.",
    ],
    wording: anyOf(
      /(?:column|relation|table|function|database|collection|queue|topic|stream) \S{1,120} (?:of relation \S{1,80} )?(?:does not|doesn't) exist/,
      /unknown (?:column|table|database|topic|identifier)|no such (?:table|column|index)|document failed validation|Undefined(?:Column|Table)|invalid (?:column|object) name|missing columns|NOT_FOUND - no (?:queue|exchange)/,
    ),
  },
  {
    name: "client-certificate",
    kind: "certificate",
    side: "request",
    means: "is presenting a certificate that is refused",
    checks: ["Check the dates and the issuer of the client certificate of {service}, and renew it."],
    wording: anyOf(/client certificate.{0,40}(?:expired|invalid|verif|required|rejected)|certificate required/),
  },
  {
    // No release makes a certificate expire, so it does not matter which side was changed.
    name: "expired-certificate",
    kind: "certificate",
    lasts: true,
    side: "callee",
    means: "has a certificate that has expired",
    checks: ["Check the dates of the certificate of {service} (`openssl s_client -connect HOST:PORT`), and renew it."],
    wording: anyOf(/certificate.{0,40}expired|expired certificate|CERT_HAS_EXPIRED/),
  },
  {
    name: "certificate",
    kind: "certificate",
    side: "contract",
    means: "has a certificate that is not accepted",
    checks: [
      "Check the dates, names and chain of the certificate (`openssl s_client -connect HOST:PORT`), and renew it or mend the trust store.",
    ],
    wording: anyOf(
      /certificate.{0,40}(?:not yet valid|verif\w+ fail|unknown|not valid|invalid)|(?:bad|unknown|self.signed|invalid peer) certificate/,
      /x509:|PKIX path|SSLHandshakeException|unable to (?:get local issuer|verify the first)|SSL certificate problem/,
    ),
  },
  {
    name: "credentials",
    kind: "permission",
    side: "request",
    means: "is sending credentials that are refused",
    checks: [
      "Compare the credentials that {service} holds with those that the server expects, and check whether either was rotated.",
    ],
    wording: anyOf(
      /authenticat\w+ (?:fail|error|required)|auth(?:orization)? (?:fail|violation)|access.denied for|permission denied for|command denied|ACCESS_REFUSED|\bWRONGPASS\b|\bNOAUTH\b/,
      /(?:invalid|wrong|bad|incorrect|expired) (?:\w+ )?(?:password|credentials?|api.?key|token)|\bunauthori[sz]ed\b|\bunauthenticated\b|not authori[sz]ed|login failed/,
      /(?:insufficient|not have|lacks?) (?:the |sufficient )?(?:privilege|permission)|\bno permission|\bNOPERM\b|AccessDenied/,
      status("401|403"),
    ),
  },
  {
    name: "rate-limit",
    kind: "rate_limit",
    side: "callee",
    means: "is turning requests away at a rate limit",
    checks: [
      "Compare the rate of calls to {service} with its quota, and find which caller's rate rose or whether the quota fell.",
    ],
    wording: anyOf(
      /rate.?limit\w* (?:exceeded|reached|hit)|rate.?limited|too many requests|Throttl(?:ing|ed)Exception|(?:quota|throughput) ?exceeded|RESOURCE_EXHAUSTED|limiting requests/,
      status("429"),
    ),
  },
  {
    name: "port-in-use",
    kind: "config",
    means: "cannot listen, because its port is taken",
    checks: ["Find what holds the port of {service} (`ss -ltnp`), such as an old process or a sidecar."],
    wording: anyOf(/address already in use|\bEADDRINUSE\b|port \S{1,10} (?:is|was) already in use/),
  },
  {
    name: "name-not-found",
    kind: "dns",
    side: "callee",
    caught: "seldom",
    unreachable: true,
    means: "cannot be found by name",
    checks: [
      "Resolve the name in the error from the caller's host, and compare it with the name that {service} is registered under.",
    ],
    wording: anyOf(
      /no such host|unknown ?host|\bENOTFOUND\b|\bEAI_AGAIN\b|name resolution|service not known|getaddrinfo|NXDOMAIN|\blookup \S{1,253} on \S{1,60}:53\b/,
      /(?:not|n't|unable to|failed to) (?:be )?resolve(?:d| (?:host|name|address))|host not found|could not translate host name|nodename nor servname|no address associated|server misbehaving|name does not resolve|produced zero addresses|failed to lookup address/,
    ),
  },
  {
    name: "refused",
    kind: "crash",
    side: "callee",
    caught: "seldom",
    unreachable: true,
    means: "is not accepting connections",
    checks: [
      "Check that {service} is running and listens on the address in the error; if it is down, read why it exited and start it.",
    ],
    wording: anyOf(
      /conn\w* ?(?:was |is )?refused|\bE(?:CONNREFUSED|HOSTUNREACH|NETUNREACH)\b|no ?route ?to ?host|(?:host|network) (?:is )?unreachable/,
      /no (?:healthy|live) upstream|failed to make connection|\d - - SC[-A-Z]{2} |no (?:servers?|responders|instances?) (?:are )?available|has no server|Layer4 connection problem|(?:not|n't|unable to|failed to) connect\b/,
      /(?:database system|server) is (?:shutting down|starting up)|(?:not|unable to|failed to) (?:establish|open|make) (?:an? )?(?:\w+ )?connection/,
    ),
  },
  {
    name: "pool",
    kind: "connections",
    caught: "seldom",
    means: "has used up its own pool of connections or workers",
    checks: [
      "Find what holds the connections of {service}: slow queries, a leak, or a pool that is too small for the load.",
    ],
    wording: anyOf(
      /pool.{0,40}(?:exhausted|is full|timed? ?out|limit)(?<!ConnectionPool\(.{0,80})|connection is not available|QueuePool limit/,
      /(?:obtain|acquir\w+|waiting for|get) (?:a )?connection from (?:the )?pool|RejectedExecution/,
    ),
  },
  {
    name: "slow-query",
    kind: "slow",
    ofDatabase: true,
    side: "callee",
    vague: true,
    means: "has queries that have become slow",
    checks: [
      "Have {service} explain the plan of the slow query, and look for a missing index or a table that has grown.",
      "Check whether a migration or a release has changed that query or its indexes.",
    ],
    wording: anyOf(
      /(?:\bduration|^\S{3,20} ?): \d{3,9}\.\d+ ms\b|\bslow (?:sql|query|statement)|\bQuery_time: [1-9]|canceling statement due to statement timeout/,
    ),
  },
  {
    name: "timeout",
    kind: "slow",
    side: "callee",
    caught: "readily",
    means: "is not answering in time",
    checks: ["Check whether {service} is frozen, short of CPU, or waiting on something that it calls."],
    wording: anyOf(
      /timed.?out|\bETIMEDOUT\b|deadline.?exceeded|Timeout(?:Error|Exception)|(?:Read|Connect|Open)Timeout|execution expired/,
      /(?:i\/o|statement|gateway|read|request|connect(?:ion)?|upstream|layer\d|client\.|nats:) ?time-?out(?![=_]|:? \d)|\btimeout (?:reading|waiting|while|after|exceeded|expired|specified has|of \d)|: timeout$|\d - - s[CHQ][-A-Z]{2} /,
      /(?:fail\w{0,3}|error|reason)\W{1,6}time-?out\b(?![=_]|:? \d)/,
      status("504"),
    ),
  },
  {
    name: "dropped",
    kind: "errors",
    side: "callee",
    caught: "readily",
    means: "is dropping connections",
    checks: ["Check whether {service} is restarting, or whether a proxy on the way closes its connections."],
    wording: anyOf(
      /conn\w* ?(?:was |is )?(?:reset|close|error|fail|lost|aborted|terminat)|lost connection|\bECONNRESET\b|socket hang up|link failure|gone away/,
      /(?:closed|terminating) (?:the )?connection|RemoteDisconnected|ClosedChannelException|empty reply from|unexpected (?:EOF|end of (?:file|stream))|(?:not|n't|unable to|failed to|error) (?:reach|dial)/,
    ),
  },
  {
    name: "server-error",
    kind: "errors",
    side: "callee",
    caught: "readily",
    means: "is answering with errors",
    checks: ["Read what {service} logged for one of the requests that failed."],
    wording: anyOf(
      status(String.raw`5\d\d`),
      /\b(?:500 internal |5\d\d )server ?error|bad gateway|service unavailable|\bcode ?[=:] ?(?:unavailable|internal|unknown)|\bUNAVAILABLE:|HttpServerErrorException/,
      /circuit ?breaker.{0,30}open|upstream (?:error|fail|connect)|\bis DOWN\b/,
    ),
  },
  {
    ...EXCEPTION,
    name: "bug",
    kind: "errors",
    wording: anyOf(
      /\b(?:Key|Type|Value|Index|Attribute|Name|NoMethod|Reference|Range|Syntax|Import|ModuleNotFound|ZeroDivision|Arithmetic|Argument|Assertion|Match|FunctionClause|StackOverflow|Recursion)Error\b/,
      /(?:NullPointer|NullReference|OutOf(?:Bounds|Range)|ClassCast|NumberFormat|IllegalArgument|Arithmetic|KeyNotFound)Exception/,
      /(?:null|nil) pointer|segmentation fault|undefined (?:method|function|variable)|index out of (?:range|bounds)|division by zero|divide by zero/,
    ),
  },
  {
    ...EXCEPTION,
    name: "exception",
    kind: "errors",
    vague: true,
    wording: /\w(?:Error|Exception)\b|\b[Uu]n(?:caught|handled)\b|\bpanic(?:ked)?\b/,
  },
  { name: "error", kind: "errors", caught: "seldom", vague: true, means: "is logging new errors", checks: [] },
  {
    name: "failing",
    kind: "errors",
    caught: "readily",
    means: "is failing requests",
    checks: ["Read what {service} logged for one of the requests that failed."],
  },
  {
    name: "failing-spans",
    kind: "errors",
    caught: "seldom",
    vague: true,
    means: "is where requests begin to fail",
    checks: [],
  },
  { name: "failed-calls", kind: "errors", caught: "readily", means: "has calls that fail", checks: [] },
  { name: "refusing-client", kind: "permission", vague: true, means: "is refusing a client's credentials", checks: [] },
  { name: "failing-calls", kind: "errors", caught: "readily", means: "is failing the calls of {witness}", checks: [] },
  {
    name: "breaking-change",
    kind: "errors",
    caught: "seldom",
    means: "has changed in a way that breaks {witness}",
    checks: [],
  },
  {
    name: "refusing-credentials",
    kind: "permission",
    means: "no longer accepts the credentials of {witness}",
    checks: ["Find whether the password, the key or the rights of {witness} were changed in {service}."],
  },
  {
    name: "wrong-address",
    kind: "config",
    means: "is calling the wrong address",
    checks: ["Compare the address in the settings of {service} with the one that its dependency listens on."],
  },
  {
    name: "cut-off",
    kind: "network",
    means: "cannot reach a service that is well",
    checks: [
      "Try the address in the error from where {service} runs, and compare it with the one that other callers use.",
      "Look for a firewall rule, a network policy or a route that applies to {service} alone.",
    ],
  },
  {
    name: "resolver",
    kind: "dns",
    means: "is failing to resolve names",
    checks: ["Resolve the names in the errors from where {witness} runs, and check the name servers that it asks."],
  },
  {
    name: "skipped-step",
    kind: "errors",
    caught: "seldom",
    vague: true,
    means: "has begun to skip a step of its requests",
    checks: [
      "Read the code of {service} just before the line that is no longer logged, for an early return or a swallowed error.",
    ],
  },
  {
    name: "slow",
    kind: "slow",
    caught: "readily",
    means: "has become slow",
    checks: ["Find where {service} spends its time: take a trace or a profile of a slow request."],
  },
  {
    name: "network",
    kind: "network",
    vague: true,
    means: "loses time on the way to or from other services",
    checks: [
      "Check what can hold up a request outside the handlers of {service}: its network, its sidecar, CPU throttling, and full queues or pools.",
    ],
  },
  { name: "stopped", kind: "crash", caught: "seldom", means: "has stopped", checks: [IS_IT_RUNNING] },
  { name: "silent", kind: "crash", caught: "readily", means: "has stopped or is frozen", checks: [IS_IT_RUNNING] },
  { name: "down", kind: "crash", caught: "seldom", means: "is down or not answering", checks: [IS_IT_RUNNING] },
  {
    name: "stalled-consumer",
    kind: "backlog",
    caught: "seldom",
    means: "has stopped taking work",
    checks: [IS_IT_RUNNING],
  },
  {
    name: "never-started",
    kind: "crash",
    vague: true,
    means: "has never started",
    checks: ["Check that {service} was scheduled and started: its replicas, and the events of its pods."],
  },
  {
    name: "cannot-start",
    kind: "crash",
    caught: "seldom",
    means: "cannot start",
    checks: ["Mend what the start-up error of {service} names: most often a setting, a secret or an address."],
  },
  { name: "restarted", kind: "crash", caught: "seldom", vague: true, means: "has restarted", checks: [WHY_IT_ENDED] },
  { name: "crash-loop", kind: "crash", caught: "seldom", means: "is crashing and restarting", checks: [WHY_IT_ENDED] },
  {
    name: "cpu",
    kind: "cpu",
    means: "is short of CPU",
    checks: ["Compare the CPU of {service} with its limit and its load, and raise the limit or shed the load."],
  },
  {
    name: "low-memory",
    kind: "memory",
    means: "is short of memory",
    checks: ["Compare the memory of {service} with its limit and its load, and raise the limit or shed the load."],
  },
  {
    name: "low-disk",
    kind: "disk",
    means: "is short of disk",
    checks: ["Find the volume of {service} that is filling up, then free space or grow it."],
  },
  {
    name: "many-connections",
    kind: "connections",
    caught: "readily",
    means: "has ever more connections in use",
    checks: ["Find who holds the connections of {service}, and what they are waiting for."],
  },
  {
    name: "low-headroom",
    kind: "errors",
    means: "is running out of something",
    checks: ["Find what is using up the room of {service}."],
  },
  {
    name: "backlog",
    kind: "backlog",
    caught: "readily",
    means: "has work piling up",
    checks: ["Find what the waiting work in {service} is waiting for."],
  },
  {
    name: "traffic",
    kind: "traffic",
    caught: "readily",
    means: "has unusual traffic",
    checks: ["Find which caller's traffic to {service} changed."],
  },
  {
    name: "surge",
    kind: "traffic",
    caught: "readily",
    means: "is being asked for more than it can serve",
    checks: [
      "Find where the extra requests to {service} come from: one client, one route, a crawler, or retries.",
      "Limit or turn away that traffic, or add replicas of {service}.",
    ],
  },
  {
    name: "unusual",
    kind: "errors",
    caught: "readily",
    means: "is behaving unusually",
    checks: ["Look at that metric of {service}, and at its log from the same time."],
  },
  { name: "unwell", kind: "errors", caught: "readily", means: "is not healthy", checks: [] },
  {
    name: "config",
    kind: "config",
    means: "has a setting that is wrong or missing",
    checks: ["Compare the settings of {service} with what it needs."],
  },
  {
    name: "image",
    kind: "image",
    means: "has an image that cannot be pulled",
    checks: ["Check the name and tag of the image of {service}, and the credentials for its registry."],
  },
  {
    name: "probe",
    kind: "probe",
    means: "fails its health probe",
    checks: ["Compare the port and path of the probe of {service} with those that it serves."],
  },
  {
    name: "scheduling",
    kind: "scheduling",
    means: "has pods that cannot be scheduled",
    checks: ["Compare what the pods of {service} ask for with what the nodes offer."],
  },
  {
    name: "quota",
    kind: "quota",
    means: "is held back by a quota",
    checks: ["Compare what {service} asks for with the quota of its namespace."],
  },
  {
    name: "volume",
    kind: "volume",
    means: "has a volume that cannot be used",
    checks: ["Read the events of the claims of {service}."],
  },
  {
    name: "routing",
    kind: "routing",
    means: "is not reached by the traffic meant for it",
    checks: ["Compare the Service and the Ingress of {service} with its pods."],
  },
  {
    name: "node",
    kind: "node",
    means: "is not able to run its pods",
    checks: ["Read the conditions and events of {service}."],
  },
  {
    name: "slow-node",
    kind: "node",
    means: "makes its pods slow",
    checks: ["Check the CPU, disk and network of {service}, and cordon it if another node has room."],
  },
  { name: "unexplained", kind: "unknown", vague: true, means: "is at fault in a way that is not known", checks: [] },
  { name: "evicted", kind: "crash", vague: true, means: "has had pods evicted", checks: [] },
  { name: "rollout", kind: "rollout", means: "has a rollout that is stuck", checks: [] },
] as const satisfies Row[];

export const FaultKind = z.enum(ROWS.map(({ kind }) => kind));
export type FaultKind = z.infer<typeof FaultKind>;

export type MechanismName = (typeof ROWS)[number]["name"];

export interface Mechanism extends Row {
  name: MechanismName;
  kind: FaultKind;
}

export const MECHANISMS: readonly Mechanism[] = ROWS;

/** Whether it says why something is wrong, and not only that it is. */
export const explains = ({ caught, vague }: Mechanism): boolean => caught !== "readily" && !vague;

/** How a program that ended fails: as its last error says, if that is a fault of its own and no mere exception. */
export const causeOfEnd = (lastError: Mechanism | null | undefined, otherwise: Mechanism): Mechanism =>
  lastError && !lastError.caught && lastError.side !== "callee" ? lastError : otherwise;

export function mechanismNamed(name: MechanismName): Mechanism {
  const mechanism = MECHANISMS.find((row) => row.name === name);
  if (!mechanism) throw new Error(`There is no mechanism named ${name}.`);
  return mechanism;
}

/** The mechanism that a message tells of, and where in it. */
export function mechanismOf(message: string): { mechanism: Mechanism; at: number } | null {
  for (const mechanism of MECHANISMS) {
    const at = mechanism.wording ? message.search(mechanism.wording) : -1;
    if (at >= 0) return { mechanism, at };
  }
  return null;
}
