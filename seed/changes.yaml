- service: search
  at: 2026-07-02T13:41:00Z
  kind: config
  summary: "Add 40 synonyms for camping gear"

- service: checkout
  at: 2026-07-02T14:13:00Z
  kind: deploy
  summary: "checkout 5.8.0: allow several vouchers on one order"

- service: checkout
  at: 2026-07-02T14:44:00Z
  kind: deploy
  summary: "checkout 5.7.3"

- service: storefront
  at: 2026-07-05T08:21:00Z
  kind: deploy
  summary: "storefront 31.4.0: summer sale banner"

- service: inventory
  at: 2026-07-05T08:54:00Z
  kind: deploy
  summary: "inventory 2.14.0: load all stock levels into a cache at start"

- service: checkout
  at: 2026-07-06T02:31:00Z
  kind: config
  summary: "Shorten the basket lifetime from 14 days to 7"

- service: catalog
  at: 2026-07-07T10:58:00Z
  kind: deploy
  summary: "catalog 8.2.1: update dependencies"

- service: search
  at: 2026-07-07T11:29:00Z
  kind: flag
  summary: "fuzzy_matching: 5% to 100% of traffic"

- service: search
  at: 2026-07-07T11:58:00Z
  kind: flag
  summary: "fuzzy_matching: 100% to 0% of traffic"

- service: mailer
  at: 2026-07-08T18:22:00Z
  kind: config
  summary: "New footer in the confirmation template"

- service: payments
  at: 2026-07-09T09:37:00Z
  kind: deploy
  summary: "payments 3.3.0: add refund reason codes"

- service: search
  at: 2026-07-10T23:31:00Z
  kind: deploy
  summary: "search 1.19.2: log the index version"

- service: inventory
  at: 2026-07-12T15:26:00Z
  kind: config
  summary: "Add the Leeds warehouse"

- service: ledger-db
  at: 2026-07-13T13:23:00Z
  kind: migration
  summary: "0142: index charges by customer"

- service: storefront
  at: 2026-07-13T13:36:00Z
  kind: flag
  summary: "gift_wrap_offer: 0% to 10% of traffic"
