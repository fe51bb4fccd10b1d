rule_files:
  - rules.yml
scrape_configs:
  - job_name: rssblame
    scrape_interval: 1m
    static_configs:
      - targets: ["127.0.0.1:9470"]
