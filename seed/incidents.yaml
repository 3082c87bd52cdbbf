- id: INC-001
  service: storefront
  severity: SEV2
  status: resolved
  title: Some customers cannot place orders
  summary: About one order in four ends on the error page.
  opened_at: 2026-07-02T14:20:00Z
  resolved_at: 2026-07-02T14:47:00Z
  runbook: null

- id: INC-002
  service: inventory
  severity: SEV1
  status: open
  title: Inventory service unavailable
  summary: Inventory pods are crash-looping; stock lookups return HTTP 503.
  opened_at: 2026-07-05T09:02:00Z
  resolved_at: null
  runbook: service-down

- id: INC-003
  service: checkout
  severity: SEV1
  status: investigating
  title: Checkout error rate above 20%
  summary: Most attempts to place an order fail with HTTP 502.
  opened_at: 2026-07-06T03:14:00Z
  resolved_at: null
  runbook: null

- id: INC-004
  service: storefront
  severity: SEV2
  status: resolved
  title: Storefront requests time out
  summary: Gateway timeouts have passed 5% of requests.
  opened_at: 2026-07-07T11:35:00Z
  resolved_at: 2026-07-07T12:02:00Z
  runbook: null

- id: INC-005
  service: catalog
  severity: SEV2
  status: open
  title: Product pages are slow
  summary: The 95th percentile of latency has been above 800 ms for five minutes.
  opened_at: 2026-07-08T18:40:00Z
  resolved_at: null
  runbook: null

- id: INC-006
  service: mailer
  severity: SEV3
  status: open
  title: Order confirmations arrive late
  summary: Support has had several calls about missing confirmation emails.
  opened_at: 2026-07-09T10:25:00Z
  resolved_at: null
  runbook: null

- id: INC-007
  service: storefront
  severity: SEV3
  status: resolved
  title: Uptime probe failed from one region
  summary: One outside probe of the home page got no answer.
  opened_at: 2026-07-10T05:48:00Z
  resolved_at: 2026-07-10T05:51:00Z
  runbook: null

- id: INC-008
  service: checkout
  severity: SEV1
  status: open
  title: Orders are failing
  summary: The share of orders that complete has dropped below 10%.
  opened_at: 2026-07-11T00:06:00Z
  resolved_at: null
  runbook: null

- id: INC-009
  service: storefront
  severity: SEV2
  status: investigating
  title: Product pages return errors
  summary: Many product pages answer with HTTP 500.
  opened_at: 2026-07-12T16:10:00Z
  resolved_at: null
  runbook: null

- id: INC-010
  service: payments
  severity: SEV2
  status: open
  title: Card payments are slow
  summary: Charges take more than five seconds, and some customers give up.
  opened_at: 2026-07-13T13:30:00Z
  resolved_at: null
  runbook: null
