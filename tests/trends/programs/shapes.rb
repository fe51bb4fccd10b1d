KEPT = []

def churn
  Array.new(500) { |row| row.to_s * 100 }.map(&:reverse)
end

def leak
  churn
  50.times { KEPT << 'x' * 2000 }
end

start = Time.now
(20 * Integer(ARGV[1])).times do |tick|
  send(ARGV[0])
  sleep [0, start + (tick + 1) / 20.0 - Time.now].max
end
