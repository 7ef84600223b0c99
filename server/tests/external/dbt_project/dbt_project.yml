name: shop
profile: wharf
flags:
  send_anonymous_usage_stats: false
