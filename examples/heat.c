/* Heat spreading along a rod, with its phases marked from C.
 *
 *   jobmeter run -- ./heat */
#include <jobmeter/jobmeter.h>
#include <stdio.h>

enum { kCells = 200000, kSteps = 500 };

static double heat[kCells];
static double flow[kCells];

int main(void) {
  const jobmeter_name conduct = jobmeter_intern("conduct");
  const jobmeter_name apply = jobmeter_intern("apply");
  const jobmeter_name cells = jobmeter_intern("cells");
  for (int i = 0; i < kCells; ++i) heat[i] = i == kCells / 2 ? 1000 : 20;
  for (int n = 0; n < kSteps; ++n) {
    const jobmeter_span step = jobmeter_begin_step(n);

    jobmeter_span span = jobmeter_begin(conduct);
    for (int i = 1; i < kCells; ++i) flow[i] = (heat[i - 1] - heat[i]) / 4;
    jobmeter_end(span);

    span = jobmeter_begin(apply);
    for (int i = 1; i < kCells - 1; ++i) heat[i] += flow[i] - flow[i + 1];
    jobmeter_end(span);

    jobmeter_count(cells, kCells);
    jobmeter_end(step);
  }
  printf("the middle has cooled to %.1f degrees\n", heat[kCells / 2]);
  return 0;
}
