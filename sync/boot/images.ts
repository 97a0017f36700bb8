import { setTimeout as delay } from 'node:timers/promises';
import { imageFault, type Ec2 } from '../../aws/ec2.ts';
import { messageOf } from '../../contract/failure.ts';
import { bad, CHECKING, good, type Verdict } from '../loop.ts';
import type { Amis } from './source.ts';

/** How long a switch of AMI waits for EC2. */
const PATIENCE_MS = 3000;
const RECHECK_MS = 15_000;

interface Check {
  readonly key: string;
  readonly askedAt: number;
  done: Promise<void>;
  verdict?: Verdict;
}

/** Asks EC2 whether the AMIs exist. Only a clear no stops a switch. */
export class ImageCheck {
  #check?: Check;

  constructor(
    private readonly ec2: Ec2,
    private readonly onAnswer: () => void,
  ) {}

  /** `inUse` says that the classes have these AMIs already, so that there is no switch to hold up. */
  async verdict(amis: Amis, inUse: boolean): Promise<{ verdict: Verdict; retryInMs?: number }> {
    const key = JSON.stringify(amis);
    const known = this.#check?.key === key ? this.#check : undefined;
    const due = known?.verdict && known.verdict.reason !== 'Verified' && Date.now() - known.askedAt >= RECHECK_MS;
    const check = known && !due ? known : this.#ask(key, amis, known?.verdict);
    this.#check = check;
    const patience = check.askedAt + PATIENCE_MS - Date.now();
    if (!check.verdict && !inUse && patience > 0) await Promise.race([check.done, delay(patience)]);
    const verdict = check.verdict ?? good(CHECKING, 'EC2 has not yet said whether the AMI exists.');
    return { verdict, retryInMs: verdict.reason === 'Verified' ? undefined : RECHECK_MS };
  }

  #ask(key: string, amis: Amis, last?: Verdict): Check {
    const check: Check = { key, askedAt: Date.now(), verdict: last, done: Promise.resolve() };
    const judge = async (): Promise<Verdict> => {
      try {
        const images = await this.ec2.images(Object.values(amis));
        const fault = Object.entries(amis)
          .map(([architecture, id]) => imageFault(id, architecture, images))
          .find(Boolean);
        if (!fault) return good('Verified', 'The userData is valid, and EC2 has the AMI.');
        return bad(
          fault.reason,
          fault.message,
          "Check the release's image for this region, and that the account may use it. The classes keep their last good values.",
        );
      } catch (error) {
        return last?.status === 'False'
          ? last
          : good('AMIUnverified', `The AMI is used unchecked. ${messageOf(error)}`);
      }
    };
    check.done = judge().then((verdict) => {
      check.verdict = verdict;
      this.onAnswer();
    });
    return check;
  }
}
