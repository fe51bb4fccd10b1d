# Healthy: all that it makes is garbage a moment later.
File.write('thumbnailer.up', '')
loop do
  Array.new(200) { |row| row.to_s * 100 }.map(&:reverse).join.sum
  sleep 0.1
end
