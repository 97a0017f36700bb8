const deferred = [];

/** Has something done when the present test ends. */
export const defer = (action) => void deferred.push(action);

/** Does all of it, also if some of it fails, so that nothing is left for the next test. */
export async function cleanUp(failed = false) {
  const errors = [];
  while (deferred.length) {
    try {
      await deferred.pop()(failed);
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length) throw errors[0];
}
