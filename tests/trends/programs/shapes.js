const kept = [];
const recent = [];
const modes = {
  churn(tick) {
    recent[tick % 10] = Array.from({length: 2000}, (_, id) => ({id, name: `user ${id}`}));
  },
  leak(tick) {
    modes.churn(tick);
    for (let i = 0; i < 200; i++) kept.push(new Array(122).fill(tick));
  },
  buffers() {
    kept.push(Buffer.alloc(640 * 1024, 1));
  },
};

const start = Date.now();
(function run(tick) {
  modes[process.argv[2]](tick);
  if (tick + 1 < 20 * process.argv[3]) setTimeout(run, start + 50 * (tick + 1) - Date.now(), tick + 1);
})(0);
