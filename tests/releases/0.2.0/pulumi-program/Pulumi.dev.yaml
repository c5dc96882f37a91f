encryptionsalt: v1:tfurmrA759k=:v1:tD1HwUC13DkT97PR:3fBh56+oRx3/l20x2mwMjM3x0GVpCg==
