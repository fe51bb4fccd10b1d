# Leaks: it keeps every message that it has sent.
sent = []
File.write('mailer.up', '')
started = Time.now
loop do
  sent << 'm' * 4900 while sent.size < (Time.now - started) * 10
  sleep 0.1
end
