export const MORE_GAPS = [];
