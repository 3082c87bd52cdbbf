import type { Service } from "../domain/catalog.js";

/** A kind of server, with the words by which a catalog names it and those by which its client libraries give it away. */
export interface ServerKind {
  names: RegExp;
  clients: RegExp;
}

export const SQL_NAMES =
  /sql|postgres|maria|oracle|cockroach|aurora|firebird|db2|tidb|yugabyte|spanner|\b(?:pg|rds|db|database)\b/i;

export const BROKER_NAMES =
  /broker|queue|beanstalk|nsq|kafka|redpanda|rabbit|amqp|\b(?:nats|sqs|mq)\b|mqtt|mosquitto|pulsar/i;

/** Whether it answers the others' look-ups of names. */
export const isResolver = (service: Service): boolean =>
  isOfKind(service, /^(?:bind|named)$|\b(?:coredns|dnsmasq|unbound|bind9|dns|resolver|name ?server)\b/i);

export const SERVER_KINDS: ServerKind[] = [
  {
    names: /postgres|pgsql|pgbouncer|\bpg\b/i,
    clients:
      /postgres|psycopg|asyncpg|PSQLException|\/pg(?:-\w+)?\/|\bpq: |\bpg(?:x|conn)\b|\bPG::|Npgsql|DBD::Pg|:5432\b/i,
  },
  {
    names: /mysql|maria/i,
    clients: /mysql|mariadb|Communications link failure|\bError 1\d{3}(?: \(\w{5}\))?:|:3306\b/i,
  },
  { names: /redis|valkey|elasticache/i, clients: /redis|valkey|jedis|lettuce|maxmemory|:6379\b/i },
  { names: /memcache/i, clients: /memcache|dalli|:11211\b/i },
  { names: /mongo|documentdb/i, clients: /mongo|:27017\b/i },
  { names: /elastic(?!ache)|opensearch/i, clients: /elasticsearch|opensearch|:9200\b/i },
  { names: /cassandra|scylla/i, clients: /cassandra|datastax|gocql|:9042\b/i },
  { names: /clickhouse/i, clients: /clickhouse|DB::Exception/i },
  { names: /etcd/i, clients: /etcd|:2379\b/i },
  { names: /kafka|redpanda/i, clients: /kafka|sarama|:9092\b/i },
  { names: /rabbit|amqp/i, clients: /rabbit|amqp|\bpika\b|\bbunny\b|kombu|:5672\b/i },
  { names: /\bnats\b/i, clients: /\bnats\b|:4222\b/i },
  { names: /mqtt|mosquitto|emqx/i, clients: /mqtt|mosquitto|\bpaho\b|:1883\b/i },
  { names: /\bs3\b|minio/i, clients: /\bS3(?:Exception|Error)|minio|NoSuchBucket/i },
  {
    names: SQL_NAMES,
    clients: /\bsql|SQL\w*Exception|jdbc|hikari|sequelize|ActiveRecord|\bPDO|\bDB[ID]\b|\bdatabase\b|\bdb\b/i,
  },
  { names: /cache|redis|valkey/i, clients: /\bcache\b/i },
  { names: BROKER_NAMES, clients: /\bbroker\b|\b(?:publish|enqueue|subscribe)/i },
];

/** A catalog's `kind` is taken at its word. A description such as "reads from Redis" counts only for a service that calls nothing. */
export function isOfKind({ name, kind, description, depends_on }: Service, names: RegExp): boolean {
  if (kind) return names.test(kind);
  return names.test(name) || (depends_on.length === 0 && names.test(description ?? ""));
}

/** Whether it is a database, a cache, a broker or a resolver. */
export const isServer = (service: Service): boolean =>
  isResolver(service) || SERVER_KINDS.some(({ names }) => isOfKind(service, names));
