import { imageFault, type Ec2 } from '../../clients/aws/ec2.ts';
import type { Clock } from '../../core/base/clock.ts';
import { describeError } from '../../core/base/errors.ts';
import { sameJson } from '../../core/base/json.ts';
import { bad, CHECKING, healthy, type Verdict } from '../verdict.ts';
import type { Amis } from './source.ts';

/** How long a switch of AMI waits for EC2's answer. */
const MAX_WAIT_MS = 3000;
export const IMAGE_RECHECK_MS = 15_000;

interface Check {
  readonly amis: Amis;
  readonly askedAt: number;
  answered?: Promise<void>;
  verdict?: Verdict;
}

/** Asks EC2 whether the AMIs exist. Only a clear no stops a switch. */
export class ImageCheck {
  #check?: Check;

  constructor(
    private readonly ec2: Pick<Ec2, 'images'>,
    private readonly clock: Clock,
    private readonly onAnswer: () => void,
  ) {}

  /** Asks about these AMIs, unless EC2 has confirmed them or was asked a moment ago. */
  ask(amis: Amis): void {
    const known = this.#check && sameJson(this.#check.amis, amis) ? this.#check : undefined;
    if (known && !this.#isDueAgain(known)) return;
    const check: Check = { amis, askedAt: this.clock.now(), verdict: known?.verdict };
    this.#check = check;
    check.answered = this.#judge(amis, check.verdict).then((verdict) => {
      check.verdict = verdict;
      this.onAnswer();
    });
  }

  /** Waits for the first answer to `ask`, but not beyond three seconds from the question. */
  async waitBriefly(): Promise<void> {
    const check = this.#check;
    const remainingMs = (check?.askedAt ?? 0) + MAX_WAIT_MS - this.clock.now();
    if (!check || check.verdict || remainingMs <= 0) return;
    await Promise.race([check.answered, new Promise<void>((resolve) => this.clock.after(remainingMs, resolve))]);
  }

  /** On the AMIs of the last `ask`. */
  verdict(): Verdict {
    return this.#check?.verdict ?? healthy(CHECKING, 'EC2 has not yet said whether the AMI exists.');
  }

  #isDueAgain({ verdict, askedAt }: Check): boolean {
    return !!verdict && verdict.reason !== 'Verified' && this.clock.now() - askedAt >= IMAGE_RECHECK_MS;
  }

  async #judge(amis: Amis, last?: Verdict): Promise<Verdict> {
    try {
      const images = await this.ec2.images(Object.values(amis));
      const fault = Object.entries(amis)
        .map(([architecture, id]) => imageFault(id, architecture, images))
        .find(Boolean);
      if (!fault) return healthy('Verified', 'The userData is valid, and EC2 has the AMI.');
      return bad(fault.reason, fault.message);
    } catch (error) {
      // An earlier no stands until EC2 says yes.
      return last?.status === 'False'
        ? last
        : healthy('AMIUnverified', `The AMI is used unchecked. ${describeError(error)}`);
    }
  }
}
