# Paste this at https://api.slack.com/apps, under "Create New App" and "From a manifest". See docs/slack.md.
display_information:
  name: Triage
  description: Keeps one thread for each incident, with its likely cause and the evidence.
features:
  bot_user:
    display_name: triage
    always_online: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - chat:write
      - reactions:write
settings:
  event_subscriptions:
    bot_events:
      - app_mention
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  org_deploy_enabled: false
  token_rotation_enabled: false
