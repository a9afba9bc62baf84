/** Undoes a registration: a timer, a listener. Calling it twice does no harm. */
export type Undo = () => void;

export function noop(): void {}
