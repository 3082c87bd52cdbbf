# A fictional outdoor shop. Logs and metrics are written by scripts/generate-seed.mjs; all else is edited in place.
- name: storefront
  description: The web shop, behind nginx.
  owner: team-web
  depends_on: [catalog, search, checkout]
- name: catalog
  description: Product pages, with prices from an outside feed.
  owner: team-discovery
  depends_on: [inventory]
- name: search
  description: Product search and suggestions.
  owner: team-discovery
- name: checkout
  description: Turns a basket into an order.
  owner: team-orders
  depends_on: [inventory, payments, mailer]
- name: inventory
  description: Stock levels and reservations.
  owner: team-fulfilment
- name: payments
  description: Charges cards through an outside processor, and books each charge.
  owner: team-payments
  depends_on: [ledger-db]
- name: ledger-db
  description: PostgreSQL, holding charges and refunds.
  owner: team-platform
- name: mailer
  description: Sends order confirmations. A hosted service that exports metrics but no logs.
  owner: team-orders
