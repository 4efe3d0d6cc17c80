# A Slack app manifest that suits any Kumi team. Replace HOST, TENANT and TEAM in both URLs.

display_information:
  name: Kumi
  description: A team of agents. Mention it, or send it a message.

features:
  bot_user:
    display_name: kumi
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false

oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history # follow-ups and earlier messages, in public channels,
      - groups:history # in private ones,
      - im:history # in DMs,
      - mpim:history # and in group DMs
      - chat:write
      - files:read
      - reactions:write # to show that a message was seen

settings:
  event_subscriptions:
    request_url: https://HOST/slack/TENANT/TEAM
    bot_events: [app_mention, message.channels, message.groups, message.im, message.mpim]
  interactivity:
    is_enabled: true
    request_url: https://HOST/slack/TENANT/TEAM
  socket_mode_enabled: false
  token_rotation_enabled: false
