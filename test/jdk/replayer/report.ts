import { DIFFERENCES, type Plan } from './plan.js';

const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

/** Says how much of the recording is not replayed as it stands, and why. */
export function report(title: string, plans: readonly Plan[]): string {
  const departures = plans.flatMap((plan) => plan.departures);
  const steps = sum(plans.map(({ scenario }) => scenario.steps.length));
  const lines = Object.entries(DIFFERENCES).flatMap(([difference, why]) => {
    const own = departures.filter((each) => each.difference === difference);
    const replaced = own.filter((each) => each.replaced).length;
    return own.length === 0
      ? []
      : `  ${sum(own.map((each) => each.leftOut))} left out, ${replaced} replaced: ${why}`;
  });
  const whole = plans.filter((plan) => plan.steps.length === 0 && plan.scenario.steps.length > 0).length;
  const leftOut = sum(departures.map((each) => each.leftOut));
  return [
    `${title}: left out ${whole} of ${plans.length} scenarios and ${leftOut} of ${steps} steps`,
    ...lines,
  ].join('\n');
}
